#pragma once

#include <Eigen/Core>
#include <span>

#include "objectives/factorization/kernels.hpp"
#include "objectives/factorization/layout.hpp"
#include "objectives/factorization/penalty.hpp"
#include "objectives/factorization/ratings.hpp"

namespace hamsi::factorization {

// The step sizes of SGD on one rating at a time.
//
// A row with many ratings takes many steps in an epoch and collects their noise, and a row with few
// barely moves. So a row's step falls with its count, much as AdaGrad's would come to. A bias has
// far more curvature than a factor, and takes a fraction of that step. The minimum stays the same.
class TermwiseSteps {
 public:
  TermwiseSteps(const Layout& layout, const Counts& counts, Units units, const PenaltyRule& rule,
                bool precondition);

  // Steps one tile of x on its `share` of the penalty that is the same for every row. The step is
  // implicit, so a row with few ratings cannot overshoot zero.
  void shrink(Range tile, double step, double share, float* x) const;

  [[nodiscard]] Descent descent(double step) const;

 private:
  Layout layout_;
  PenaltyRule rule_;
  Eigen::VectorXf gains_;  // by row
  float highest_gain_ = 1;
  float bias_share_ = 1;
};

}  // namespace hamsi::factorization
