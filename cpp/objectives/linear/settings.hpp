#pragma once

#include "objectives/loss.hpp"
#include "support/range.hpp"

namespace hamsi::linear {

struct Settings {
  LossKind loss;
  Index outputs;
  double alpha;
  bool intercept;
  Index subsets;
  bool allows_full_preconditioner;
};

}  // namespace hamsi::linear
