#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "objectives/solver.hpp"
#include "solvers/settings.hpp"
#include "support/simd.hpp"

namespace hamsi {

// How a batch's gradient moves x: plainly, with momentum, or by Adam (Kingma and Ba, 2015).
// Where a batch leaves part of x untouched, that part's averages stand still too.
template <class Scalar>
class UpdateRule {
 public:
  UpdateRule(const SgdSettings& settings, Index size, const Team& team)
      : momentum_(static_cast<Scalar>(settings.momentum)),
        adam_(settings.adam),
        size_(size),
        averages_(size * (adam_ ? 2 : static_cast<Index>(momentum_ > 0))) {
    restart(team);
  }

  [[nodiscard]] bool is_plain() const { return averages_.size() == 0; }

  // Forgets all earlier gradients.
  void restart(const Team& team) {
    constexpr Index kMinPerPart = 100'000;
    team.limited_to(averages_.size() / kMinPerPart).run_shares(averages_.size(), [&](Range mine) {
      std::fill_n(averages_.data() + mine.begin, mine.size(), 0);
    });
    steps_ = 0;
  }

  // Prepares a step along `scale` times the gradients that `apply` will get.
  void begin(double step, double scale) {
    steps_ += 1;
    scale_ = static_cast<Scalar>(scale);
    // Adam's averages start at zero, and this makes up for it.
    if (adam_)
      step *= std::sqrt(1 - std::pow(adam_->beta2, steps_)) / (1 - std::pow(momentum_, steps_));
    step_ = static_cast<Scalar>(step);
  }

  // Threads may call this at once for ranges that do not overlap. Adam needs no gain.
  void apply(Range range, const Scalar* __restrict gradient, Scalar gain, Scalar* x) {
    const Index count = range.size();
    const Scalar step = step_;
    const Scalar scale = scale_;
    if (is_plain()) return simd::add_scaled(-step * scale * gain, gradient, count, x + range.begin);
    Scalar* __restrict moved = x + range.begin;
    Scalar* __restrict mean = averages_.data() + range.begin;
    const Scalar beta1 = momentum_;
    if (!adam_) {
      for (Index i = 0; i < count; ++i) {
        mean[i] = beta1 * mean[i] + scale * gain * gradient[i];
        moved[i] -= step * mean[i];
      }
      return;
    }
    Scalar* __restrict mean_square = mean + size_;
    const auto beta2 = static_cast<Scalar>(adam_->beta2);
    const auto epsilon = static_cast<Scalar>(adam_->epsilon);
    for (Index i = 0; i < count; ++i) {
      const Scalar slope = scale * gradient[i];
      mean[i] = beta1 * mean[i] + (1 - beta1) * slope;
      mean_square[i] = beta2 * mean_square[i] + (1 - beta2) * slope * slope;
      moved[i] -= step * mean[i] / (std::sqrt(mean_square[i]) + epsilon);
    }
  }

  void visit_state(StateVisitor& visitor) {
    visitor.array("averages", averages_);
    visitor.number("steps", steps_);
  }

 private:
  Scalar momentum_;
  std::optional<AdamSettings> adam_;
  Index size_;
  Buffer<Scalar> averages_;  // of the gradient and then, for Adam, of its square
  double steps_ = 0;
  Scalar step_ = 0;
  Scalar scale_ = 0;
};

}  // namespace hamsi
