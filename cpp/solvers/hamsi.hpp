#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "solvers/lbfgs.hpp"
#include "solvers/settings.hpp"
#include "solvers/step_rules.hpp"
#include "support/random.hpp"

namespace hamsi {

// Hessian Approximated Multiple Subsets Iteration (Kaya et al., 2019; arXiv 1509.01698).
//
// A cycle takes a quasi-Newton step on each subset, and then one more on the subset that it began
// with. Those two visits see the same terms, so they give a curvature pair without sampling noise.
//
// The rule, from step_rules.hpp, sets the steps' lengths and decides what follows a cycle.
template <class Scalar, class Rule>
class Hamsi final : public Lbfgs<Scalar> {
 public:
  Hamsi(Objective<Scalar>& objective, std::span<const Scalar> start, const HamsiSettings& settings,
        Rule rule)
      : Lbfgs<Scalar>(objective, start,
                      {std::max(settings.memory, settings.final_memory), settings.precondition}),
        settings_(settings),
        rule_(rule),
        groups_(objective.subsets()),
        step_(settings.step) {
    require(settings.memory >= 0, "the memory cannot be negative");
    rule_.configure(memory_);
  }

  Epoch advance(StopHook should_stop) override {
    passes_ = 0;
    for (int attempt = 0; groups_ > 1 || !Rule::kEndsWithLbfgs; ++attempt) {
      if (attempt == Rule::kMaxAttempts) return {EpochStatus::kDiverged, {}, passes_};
      const Cycle cycle = run_cycle(should_stop);
      if (cycle.status == CycleStatus::kCutShort) return {EpochStatus::kCutShort, {}, passes_};
      if (cycle.status == CycleStatus::kAccepted) {
        ++cycles_;
        if (rule_.merges_after(cycle.gain)) merge();
        return {EpochStatus::kExploring, cycle.sum, passes_};
      }
      recover(cycle.status);
    }
    const double undone_passes = passes_;
    Epoch epoch = Lbfgs<Scalar>::advance(should_stop);
    epoch.passes += undone_passes;
    return epoch;
  }

  void visit_state(StateVisitor& visitor) override {
    Lbfgs<Scalar>::visit_state(visitor);
    visitor.count("groups", groups_, 1, objective_.subsets());
    visitor.count("cycles", cycles_, 0, std::numeric_limits<std::int32_t>::max());
    visitor.number("step", step_);
  }

 private:
  using Lbfgs<Scalar>::objective_, Lbfgs<Scalar>::x_, Lbfgs<Scalar>::gradient_;
  using Lbfgs<Scalar>::other_x_, Lbfgs<Scalar>::other_gradient_;
  using Lbfgs<Scalar>::memory_, Lbfgs<Scalar>::passes_;

  struct Cycle {
    CycleStatus status;
    Evaluation sum;
    double gain = 0;  // the fraction by which the subset visited twice fell
  };

  // Leaves x where it began, unless the cycle is accepted.
  Cycle run_cycle(StopHook should_stop) {
    const RandomKey key = RandomKey(settings_.seed).child(cycles_);
    this->update_preconditioner();
    copy_vector(objective_, x_.data(), other_x_.data());

    const Range anchor = group_at(0, key);
    const Evaluation before = evaluate(anchor, key, other_gradient_);
    step_along(other_gradient_, anchor, 0);
    Evaluation sum;
    for (Index position = 1; position < groups_; ++position) {
      if (should_stop()) return undo(CycleStatus::kCutShort);
      const Range group = group_at(position, key);
      sum += evaluate(group, key, gradient_);
      if (!std::isfinite(sum.value)) return undo(CycleStatus::kOvershot);
      step_along(gradient_, group, position);
    }
    const Evaluation after = evaluate(anchor, key, gradient_);
    const double gain = (before.value - after.value) /
                        std::max(std::abs(before.value), std::numeric_limits<double>::min());
    if (!std::isfinite(after.value)) return undo(CycleStatus::kOvershot);
    if (const CycleStatus status = rule_.judge(gain); status != CycleStatus::kAccepted)
      return undo(status);

    memory_.update(x_, other_x_, gradient_, other_gradient_, static_cast<Scalar>(scale_of(anchor)),
                   settings_.memory);
    step_along(gradient_, anchor, groups_);
    sum += before;
    return {CycleStatus::kAccepted, sum, gain};
  }

  // The subsets that a cycle visits at the given position.
  [[nodiscard]] Range group_at(Index position, RandomKey key) const {
    const Index group = settings_.random_order ? Permutation(groups_, key)[position]
                                               : (cycles_ + position) % groups_;
    return share(objective_.subsets(), group, groups_);
  }

  [[nodiscard]] double share_of(Range group) const {
    return static_cast<double>(group.size()) / static_cast<double>(objective_.subsets());
  }

  [[nodiscard]] double scale_of(Range group) const { return rule_.gradient_scale(share_of(group)); }

  Evaluation evaluate(Range group, RandomKey key, Buffer<Scalar>& gradient) {
    passes_ += share_of(group);
    return objective_.evaluate(x_, group, key, gradient);
  }

  // The step overwrites gradient_, which saves one vector's trip through memory.
  void step_along(const Buffer<Scalar>& gradient, Range group, Index position) {
    const SubsetStep step =
        rule_.step({cycles_ * (groups_ + 1) + position + 1, step_ * scale_of(group),
                    settings_.memory > 0 && memory_.size() >= settings_.memory});
    if (!step.is_quasi_newton) {
      sweep(objective_, [&](Range tile) {
        view(x_, tile) -= static_cast<Scalar>(step.length) * view(gradient, tile);
      });
      return;
    }
    memory_.apply(gradient, step.length, gradient_, [&](Range tile) {
      if (Rule::kLimitsSteps) objective_.limit_step(tile, gradient_.data() + tile.begin);
      view(x_, tile) -= view(gradient_, tile);
      return 0.0;
    });
  }

  Cycle undo(CycleStatus status) {
    std::swap(x_, other_x_);
    return {status, {}};
  }

  void recover(CycleStatus status) {
    if (status == CycleStatus::kNoisy) {
      merge();
    } else {
      step_ /= 4;
      memory_.clear();
    }
  }

  // Merging in twos spent a cycle more, and ended no lower.
  void merge() { groups_ = ceil_div(groups_, 4); }

  HamsiSettings settings_;
  Rule rule_;
  Index groups_;  // how many pieces the objective's subsets are merged into
  Index cycles_ = 0;
  double step_;
};

}  // namespace hamsi
