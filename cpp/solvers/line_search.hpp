#pragma once

#include <optional>

#include "support/function_ref.hpp"

namespace hamsi {

// The objective and its derivative along a line, at some step.
struct LinePoint {
  double step;
  double value;
  double slope;
};

// Looks along a descent direction for a step that meets the weak Wolfe conditions: it lowers the
// value enough, and flattens the slope enough to give a pair with positive curvature.
//
// `precision` is the relative rounding error of the values. `probe` returns nothing to call the
// search off. On success, its last call was at the step found.
std::optional<LinePoint> search_line(LinePoint origin, double first_step, double precision,
                                     FunctionRef<std::optional<LinePoint>(double)> probe);

}  // namespace hamsi
