#pragma once

#include <span>
#include <vector>

#include "objectives/network/active_slopes.hpp"
#include "objectives/network/layout.hpp"
#include "objectives/network/network.hpp"
#include "objectives/network/sparse_batch.hpp"
#include "objectives/objective.hpp"
#include "support/buffer.hpp"

namespace hamsi::network {

// One batch's way forward and back. Each step needs the ones before it to have ended on all parts.
//
// Parts share a layer by its units. But if the first has many more inputs than units, they share it
// by its inputs: `read_inputs` then also multiplies a part's own columns, and only the units' sums
// pass between the parts.
class Pass {
 public:
  // Examples draw their dropout masks by their number, counted from `first_example`.
  Pass(const Architecture& architecture, const Layout& layout, const RowReader& reader,
       Index capacity, int most_parts = 1, Index first_example = 0);

  // The bytes of a pass with these layers, from the features to the outputs.
  [[nodiscard]] static double bytes(std::span<const Index> sizes, bool dense, Index capacity,
                                    Index most_parts);

  [[nodiscard]] Index capacity() const { return capacity_; }

  // Rows that stay sparse may go forward through a first layer that is packed, and not in x.
  void begin(const float* x, std::span<const Index> examples, RandomKey key,
             const float* packed_first = nullptr);
  void read_inputs(Share share);
  void forward(Index layer, Share share);
  void forward_alone();

  // From the slopes at this layer's outputs to those at its inputs.
  void backward(Index layer, Share share);

  // Hands the sink this layer's gradient, in pieces that are still in the first-level cache, with
  // `decay` times the weights added. Returns the squared norm of those weights, if `decay` is not
  // 0.
  double hand_over(Index layer, float decay, Share share, Objective<float>::GradientSink sink);

  // The first layer's, if the rows stay sparse.
  double hand_over_sparse(std::span<const float> decays, Share share,
                          Objective<float>::GradientSink sink) {
    return sparse_[share.part].hand_over(x_, layout_.layers().front(), slopes_of(1, 0), strides_[1],
                                         decays, sink);
  }

  // Zero if a row's features are finite, and else NaN.
  [[nodiscard]] float nan_unless_finite(Index row);

  [[nodiscard]] float* inputs_of(Index layer, Index row) {
    return &values_[layer][row * strides_[layer]];
  }
  // The loss replaces these with its slopes.
  [[nodiscard]] float* scores_of(Index row) { return inputs_of(layout_.depth(), row); }
  [[nodiscard]] Index score_stride() const { return strides_.back(); }

 private:
  [[nodiscard]] Index count() const { return std::ssize(examples_); }
  [[nodiscard]] float* slopes_of(Index level, Index row);
  void drop(Index level, Index row, Index first_unit, std::span<float> values) const;
  [[nodiscard]] bool shares_inputs(int parts) const;
  [[nodiscard]] Range inputs_for(Share share) const;
  [[nodiscard]] float* sums_of(int part, Index row);
  void read_dense(Index row, Range inputs);
  void sum_dense_inputs(Share share);
  void sum_sparse_inputs(Share share);
  void add_block(Index layer, const Panel& panel, Range rows, Range inputs, bool first,
                 float* sums);
  void activate(Index level, Index row, Range units);
  void differentiate(Index level, Index row, Range units);

  const Architecture& architecture_;
  const Layout& layout_;
  const RowReader& reader_;
  Index capacity_;
  Index first_example_;
  // By level, from the features to the scores. A row's units are followed by a 1, for the biases.
  std::vector<Index> strides_;
  std::vector<Buffer<float>> values_;
  std::vector<Buffer<float>> slopes_;
  // By part, when they share the inputs. The first part's sums are the second level itself.
  std::vector<Buffer<float>> sums_;
  std::vector<SparseBatch> sparse_;   // in place of the first level, if the rows stay sparse
  std::vector<ActiveSlopes> active_;  // by part
  const float* x_ = nullptr;
  const float* packed_first_ = nullptr;
  std::span<const Index> examples_;
  RandomKey key_;
};

}  // namespace hamsi::network
