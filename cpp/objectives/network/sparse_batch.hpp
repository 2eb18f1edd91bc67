#pragma once

#include <span>
#include <vector>

#include "objectives/network/inputs.hpp"
#include "objectives/network/layout.hpp"
#include "objectives/objective.hpp"

namespace hamsi::network {

// One of the threads that share a step.
struct Share {
  int part = 0;
  int parts = 1;
};

// Weights that a batch says nothing about stand still, and so do a solver's averages for them.
void hand_over_unless_zero(Range range, const float* gradient, Objective<float>::GradientSink sink);

// A batch of rows that stay sparse, and its products with the first layer. They touch only the
// weights of the columns that the batch has.
class SparseBatch {
 public:
  void read(const RowReader& reader, std::span<const Index> examples);
  [[nodiscard]] bool is_empty() const { return starts_.empty(); }
  [[nodiscard]] std::span<Entry> entries_of(Index row) {
    return Range{starts_[row], starts_[row + 1]}.of(std::span(entries_));
  }

  // Sets one row's values of a panel's units.
  void multiply(Index row, const float* x, const Layer& layer, const Panel& panel, float* values);

  // Prepares `hand_over`.
  void group_by_column(Index columns);

  // Hands the sink one share of the gradient of a layer with one panel, given a row of slopes for
  // each example. Each entry adds its column's decay times the weights. Returns the penalty that
  // this stands for.
  double hand_over(const float* x, const Layer& layer, const float* slopes, Index stride,
                   std::span<const float> decays, Share share,
                   Objective<float>::GradientSink sink) const;

 private:
  struct Link {
    Index row;
    Index earlier;  // the column's entry before this one
  };
  static constexpr Index kNone = -1;

  std::vector<Entry> entries_;
  std::vector<Index> starts_;
  std::vector<Link> links_;     // by entry
  std::vector<Index> latest_;   // by column: its last entry
  std::vector<Index> columns_;  // those that have one
};

}  // namespace hamsi::network
