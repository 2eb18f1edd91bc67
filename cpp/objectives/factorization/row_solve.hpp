#pragma once

#include <span>

#include "objectives/factorization/penalty.hpp"
#include "objectives/factorization/quads.hpp"
#include "support/buffer.hpp"

namespace hamsi::factorization {

// The padded rows of the side that stays fixed. Without biases, those are null.
struct FixedSide {
  const float* factors;
  const float* biases;
};

// One user's or item's ratings, in standardized units. `Entry::item` is a row of the fixed side.
//
// An entry without a value is a rating that the row already fits as well as it can. It then adds
// its curvature and no slope, which lets new ratings be added to old ones whose values are gone.
struct RowRatings {
  std::span<const Entry> entries;
  const float* weights;  // or null
};

// Minimizes the objective over one row and its bias by conjugate gradients. A step costs
// ratings x rank, where forming the normal equations would cost ratings x rank^2.
class RowSolver {
 public:
  RowSolver(Index width, const PenaltyRule& rule);

  // Moves the row from where it is. The bias is null if the fixed side has none.
  void solve(FixedSide fixed, RowRatings ratings, Index max_steps, float* row, float* bias);

 private:
  Index width_;
  PenaltyRule rule_;
  Buffer<float> work_;
};

}  // namespace hamsi::factorization
