#pragma once

#include <span>
#include <vector>

#include "objectives/network/layout.hpp"
#include "objectives/network/network.hpp"
#include "objectives/network/sparse_batch.hpp"
#include "objectives/objective.hpp"
#include "support/buffer.hpp"

namespace hamsi::network {

// One batch's way forward and back. Each step needs the ones before it to have ended on all parts.
class Pass {
 public:
  // Examples draw their dropout masks by their number, counted from `first_example`.
  Pass(const Architecture& architecture, const Layout& layout, Index capacity,
       Index first_example = 0);

  [[nodiscard]] Index capacity() const { return capacity_; }

  void begin(const float* x, std::span<const Index> examples, RandomKey key);
  void read_inputs(const RowReader& reader, Share share);
  void forward(Index layer, Share share);
  void forward_alone(const RowReader& reader);

  // From the slopes at this layer's outputs to those at its inputs.
  void backward(Index layer, Share share);

  // Hands the sink this layer's gradient, in pieces that are still in the first-level cache, with
  // `decay` times the weights added. Returns the squared norm of those weights, if `decay` is not
  // 0.
  double hand_over(Index layer, float decay, Share share, Objective<float>::GradientSink sink);

  // The first layer's, if the rows stay sparse. `group_inputs` comes first, on one part.
  void group_inputs() { sparse_.group_by_column(architecture_.sizes.front()); }
  double hand_over_sparse(std::span<const float> decays, Share share,
                          Objective<float>::GradientSink sink) {
    return sparse_.hand_over(x_, layout_.layers().front(), slopes_of(1, 0), strides_[1], decays,
                             share, sink);
  }

  // Zero if a row's features are finite, and else NaN.
  [[nodiscard]] float poison_of(Index row);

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
  void read_sparse_inputs(const RowReader& reader);
  void activate(Index level, Index row, Range units);
  void differentiate(Index level, Index row, Range units);

  const Architecture& architecture_;
  const Layout& layout_;
  Index capacity_;
  Index first_example_;
  // By level, from the features to the scores. A row's units are followed by a 1, for the biases.
  std::vector<Index> strides_;
  std::vector<Buffer<float>> values_;
  std::vector<Buffer<float>> slopes_;
  SparseBatch sparse_;  // in place of the first level, if the rows stay sparse
  const float* x_ = nullptr;
  std::span<const Index> examples_;
  RandomKey key_;
};

}  // namespace hamsi::network
