#include "solvers/line_search.hpp"

#include <algorithm>
#include <cmath>

namespace hamsi {
namespace {

// The usual constants for quasi-Newton methods (Nocedal and Wright, section 3.1).
constexpr double kEnoughDecrease = 1e-4;
constexpr double kEnoughFlattening = 0.9;
constexpr double kGrowth = 4;
constexpr int kMaxProbes = 30;

// The lowest point of the parabola through the value and slope at `low` and the value at `high`,
// kept away from both ends so that the bracket always shrinks.
double interpolate(const LinePoint& low, const LinePoint& high) {
  const double width = high.step - low.step;
  const double fall = -low.slope * width;
  const double fraction = fall / (2 * (high.value - low.value + fall));
  return low.step + width * (std::isfinite(fraction) ? std::clamp(fraction, 0.1, 0.9) : 0.1);
}

}  // namespace

std::optional<LinePoint> search_line(LinePoint origin, double first_step, double precision,
                                     FunctionRef<std::optional<LinePoint>(double)> probe) {
  LinePoint too_short = origin;
  std::optional<LinePoint> too_long;
  double step = first_step;
  for (int probes = 0; probes < kMaxProbes; ++probes) {
    const std::optional<LinePoint> point = probe(step);
    if (!point) return std::nullopt;
    const bool lower = std::isfinite(point->value) && std::isfinite(point->slope) &&
                       point->value < origin.value + kEnoughDecrease * step * origin.slope;
    if (lower && point->slope >= kEnoughFlattening * origin.slope) return point;
    if (lower) {
      too_short = *point;
    } else {
      too_long = point;
    }
    step = too_long ? interpolate(too_short, *too_long) : kGrowth * step;
    // The decrease that such a step promises would be lost in rounding.
    if (-step * origin.slope <= precision * std::abs(origin.value)) break;
  }
  return too_short.step > 0 ? probe(too_short.step) : std::nullopt;
}

}  // namespace hamsi
