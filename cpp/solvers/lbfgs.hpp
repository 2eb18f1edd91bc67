#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "objectives/solver.hpp"
#include "objectives/sweep.hpp"
#include "solvers/lbfgs_memory.hpp"
#include "solvers/line_search.hpp"
#include "solvers/settings.hpp"

namespace hamsi {

// Full-batch L-BFGS. An epoch is one line search, so the objective never rises.
template <class Scalar>
class Lbfgs : public Solver<Scalar> {
 public:
  Lbfgs(Objective<Scalar>& objective, std::span<const Scalar> start, const LbfgsSettings& settings)
      : Solver<Scalar>(objective, start),
        precondition_(settings.precondition && objective.has_preconditioner()),
        memory_(objective, settings.memory, precondition_),
        gradient_(objective.size()),
        other_x_(objective.size()),
        other_gradient_(objective.size()),
        direction_(objective.size()),
        capacity_(settings.memory) {}

  Epoch advance(StopHook should_stop) override {
    passes_ = 0;
    if (has_gradient_ == 0) {
      current_ = evaluate_all(x_, gradient_);
      if (!std::isfinite(current_.value)) return {EpochStatus::kDiverged, current_, passes_};
      has_gradient_ = 1;
    }
    update_preconditioner();
    EpochStatus status = take_step(should_stop);
    if (status == EpochStatus::kStationary && memory_.size() > 0) {
      memory_.clear();  // Stale pairs may be what spoiled the direction.
      status = take_step(should_stop);
    }
    return {status, current_, passes_};
  }

  void visit_state(StateVisitor& visitor) override {
    Solver<Scalar>::visit_state(visitor);
    memory_.visit_state(visitor);
    visitor.count("has_gradient", has_gradient_, 0, 1);
    if (has_gradient_ == 0) return;
    visitor.array("gradient", gradient_);
    visitor.number("value", current_.value);
    visitor.number("loss", current_.loss);
  }

 protected:
  void update_preconditioner() {
    if (precondition_) objective_.update_preconditioner(x_);
  }

  using Solver<Scalar>::objective_;
  using Solver<Scalar>::x_;
  bool precondition_;
  LbfgsMemory<Scalar> memory_;
  Buffer<Scalar> gradient_;
  Buffer<Scalar> other_x_;  // with other_gradient_, the far end of the next pair
  Buffer<Scalar> other_gradient_;
  double passes_ = 0;  // in this epoch

 private:
  Evaluation evaluate_all(const Buffer<Scalar>& x, Buffer<Scalar>& gradient) {
    passes_ += 1;
    return objective_.evaluate(x, {0, objective_.subsets()}, RandomKey(), gradient);
  }

  EpochStatus take_step(StopHook should_stop) {
    const double slope = memory_.apply(gradient_, -1, direction_, [&](Range tile) {
      return view(gradient_, tile).dot(view(direction_, tile));
    });
    if (!(slope < 0)) return EpochStatus::kStationary;

    Evaluation trial;
    bool stopped = false;
    const auto probe = [&](double step) -> std::optional<LinePoint> {
      stopped = should_stop();
      if (stopped) return std::nullopt;
      sweep(objective_, [&](Range tile) {
        view(other_x_, tile) = view(x_, tile) + static_cast<Scalar>(step) * view(direction_, tile);
      });
      trial = evaluate_all(other_x_, other_gradient_);
      return LinePoint{step, trial.value, sweep_sum(objective_, [&](Range tile) {
                         return view(other_gradient_, tile).dot(view(direction_, tile));
                       })};
    };
    // A bare gradient has no natural scale, so its first try has length 1.
    const bool scaled = precondition_ || memory_.size() > 0;
    if (!search_line({0, current_.value, slope}, scaled ? 1 : 1 / std::sqrt(-slope), probe)) {
      return stopped ? EpochStatus::kCutShort : EpochStatus::kStationary;
    }
    std::swap(x_, other_x_);
    std::swap(gradient_, other_gradient_);
    current_ = trial;
    memory_.update(x_, other_x_, gradient_, other_gradient_, 1, capacity_);
    return EpochStatus::kDescending;
  }

  Buffer<Scalar> direction_;
  Index capacity_;
  Index has_gradient_ = 0;
  Evaluation current_;
};

}  // namespace hamsi
