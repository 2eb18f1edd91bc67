#pragma once

#include <span>
#include <variant>
#include <vector>

#include "objectives/features.hpp"
#include "support/team.hpp"

namespace hamsi::network {

using AnyFeatures = std::variant<Features<float>, Features<double>>;

// A feature enters the network as (value - shift) * scale.
struct Scaling {
  std::vector<double> shifts;
  std::vector<double> scales;
};

// Centres each column, and divides it by its deviation. No value ends further than 10 from zero,
// which keeps a column that is nearly always the same from swamping the others when it is not.
// A sparse matrix that stores few of its cells is not centred, so that its rows stay sparse.
// The weights of all processes add up to 1. NaN or infinity in a column makes its shift so.
Scaling find_scaling(const AnyFeatures& features, std::span<const double> weights,
                     const Team& team);

struct Entry {
  Index column;
  float value;
};

// Reads a caller's rows, scaled, as float32.
class RowReader {
 public:
  RowReader(const AnyFeatures& features, const Scaling& scaling);

  [[nodiscard]] Index rows() const;
  void prefetch(Index row) const;
  // Fills some columns of a whole row's `target`. Only of dense rows may they be fewer than all.
  void read(Index row, Range columns, float* target) const;

  [[nodiscard]] bool is_dense() const {
    return std::visit([](const auto& typed) { return hamsi::is_dense(typed); }, features_);
  }
  void prefetch(std::span<const Index> rows, Range columns) const;  // of dense rows

  // Whether the rows are sparse and nothing shifts their zeros. Then their entries will do.
  [[nodiscard]] bool stays_sparse() const { return stays_sparse_; }
  void append(Index row, std::vector<Entry>& entries) const;
  // How many of these rows' entries each column has.
  [[nodiscard]] std::vector<double> count_entries(std::span<const Index> rows) const;

 private:
  AnyFeatures features_;
  const Scaling& scaling_;
  std::vector<float> shifts_;
  std::vector<float> scales_;
  bool stays_sparse_;
};

}  // namespace hamsi::network
