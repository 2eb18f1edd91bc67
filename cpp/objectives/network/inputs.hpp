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
// The weights of all processes add up to 1. NaN or infinity in a column makes its shift so.
Scaling find_scaling(const AnyFeatures& features, std::span<const double> weights,
                     const Team& team);

// Reads a caller's rows, scaled, as dense float32.
class RowReader {
 public:
  RowReader(const AnyFeatures& features, const Scaling& scaling);

  [[nodiscard]] Index rows() const;
  void prefetch(Index row) const;
  void read(Index row, float* target) const;

 private:
  AnyFeatures features_;
  const Scaling& scaling_;
  std::vector<float> shifts_;
  std::vector<float> scales_;
};

}  // namespace hamsi::network
