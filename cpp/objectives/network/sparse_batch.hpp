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

// One part's columns of a batch of rows that stay sparse, and their products with the first layer.
// These touch only the weights of the columns that the batch has. The first part has the biases.
class alignas(64) SparseBatch {
 public:
  void read(const RowReader& reader, std::span<const Index> examples, Share share);
  [[nodiscard]] std::span<Entry> entries_of(Index row) {
    return Range{starts_[row], starts_[row + 1]}.of(std::span(entries_));
  }

  // Adds one row's terms to the sums for `width` units. Their weights have a row for each column,
  // and then one for the biases.
  void add_product(Index row, const float* weights, Index columns, Index width, float* sums) const;

  // Hands the sink this part of the gradient of a layer with one panel, given a row of slopes for
  // each example. Each entry adds its column's decay times the weights. Returns the penalty that
  // this stands for.
  double hand_over(const float* x, const Layer& layer, const float* slopes, Index stride,
                   std::span<const float> decays, Objective<float>::GradientSink sink);

 private:
  struct Link {
    Index row;
    Index earlier;  // the column's entry before this one
  };
  static constexpr Index kNone = -1;

  void group_by_column(Index columns);

  bool has_biases_ = false;
  std::vector<Entry> entries_;
  std::vector<Index> starts_;
  std::vector<Link> links_;     // by entry
  std::vector<Index> latest_;   // by column: its last entry
  std::vector<Index> columns_;  // those that have one
};

}  // namespace hamsi::network
