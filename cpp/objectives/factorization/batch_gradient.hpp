#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "objectives/factorization/layout.hpp"
#include "objectives/factorization/penalty.hpp"
#include "objectives/factorization/ratings.hpp"
#include "objectives/objective.hpp"
#include "support/buffer.hpp"

namespace hamsi::factorization {

// The gradient of any batch of ratings, at a cost that follows the batch and not the size of x.
// Each row belongs to one part, which alone sums its gradient and hands that to the sink.
class BatchGradient {
 public:
  using Sink = Objective<float>::GradientSink;

  BatchGradient(const Ratings& ratings, const Layout& layout, const Counts& counts, Units units,
                const PenaltyRule& rule, const Team& team);

  Evaluation evaluate(const float* x, std::span<const Index> terms, Sink sink);

  // The batch of all ratings, whose gradient the faster kernels of `fill` supply.
  Evaluation evaluate_all(FunctionRef<Evaluation(std::span<float>)> fill, Sink sink);

 private:
  struct Row {
    float factor_penalty;  // with bias_penalty, the share that falls to each of the row's terms
    float bias_penalty;
    float weight_share;
    float heaviest;      // of its ratings' weights, over the mean weight
    std::uint32_t slot;  // where this batch sums its gradient, counted from 1
  };
  // A rating of the batch, with the derivative of its term by its prediction.
  struct Visit {
    Index user_row;
    Index item_row;
    float slope;
  };
  // One part's sums, packed by slot so that they stay in the cache. All zero between batches.
  struct alignas(64) Sums {
    std::vector<Index> rows;
    Buffer<float> factors;
    std::vector<float> biases;
    std::uint32_t used = 0;
  };

  Evaluation find_slopes(const float* x, std::span<const Index> terms, Range mine);
  void sum_by_row(const float* x, std::uint32_t part, std::uint32_t parts);
  void hand_over(Sums& sums, Sink sink);
  void hand_over(Index row, const float* factors, const float* bias, Index batch_size,
                 Sink sink) const;

  const Ratings& ratings_;
  Layout layout_;
  Units units_;
  Team team_;
  std::vector<Row> rows_;
  std::vector<Visit> visits_;
  std::vector<Sums> sums_;  // by part
  Buffer<float> full_gradient_;
};

}  // namespace hamsi::factorization
