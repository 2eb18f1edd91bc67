#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "objectives/solver.hpp"
#include "objectives/sweep.hpp"
#include "solvers/line_search.hpp"

namespace hamsi {

// What L-BFGS and Newton share: the whole objective's gradient at x, and ways to move along a
// direction. The objective never rises.
template <class Scalar>
class FullBatchSolver : public Solver<Scalar> {
 public:
  FullBatchSolver(Objective<Scalar>& objective, std::span<const Scalar> start, bool precondition)
      : Solver<Scalar>(objective, start),
        precondition_(precondition && objective.has_preconditioner()),
        gradient_(objective.size()),
        other_x_(objective.size()),
        other_gradient_(objective.size()),
        direction_(objective.size()) {}

  Epoch advance(StopHook should_stop) override {
    passes_ = 0;
    // Random terms are drawn anew for each epoch, and held while it compares points.
    if (has_gradient_ == 0 || objective_.is_random()) {
      current_ = evaluate_all(x_, gradient_);
      if (!std::isfinite(current_.value)) return {EpochStatus::kDiverged, current_, passes_};
      has_gradient_ = 1;
    }
    EpochStatus status = iterate(should_stop);
    if (objective_.is_random() && status != EpochStatus::kCutShort) {
      ++draws_;
      status = EpochStatus::kExploring;
    }
    Epoch epoch{status, current_, passes_};
    epoch.is_exact = true;
    if (const double curvature = objective_.least_curvature(); curvature > 0) {
      epoch.gradient_bound = dot(gradient_, gradient_) / (2 * curvature);
    }
    return epoch;
  }

  void visit_state(StateVisitor& visitor) override {
    Solver<Scalar>::visit_state(visitor);
    visitor.count("draws", draws_, 0, std::numeric_limits<std::int32_t>::max());
    visitor.count("has_gradient", has_gradient_, 0, 1);
    if (has_gradient_ == 0) return;
    visitor.array("gradient", gradient_);
    visitor.number("value", current_.value);
    visitor.number("loss", current_.loss);
  }

 protected:
  static constexpr double kPrecision = std::numeric_limits<Scalar>::epsilon();

  void update_preconditioner() {
    if (precondition_) objective_.update_preconditioner(x_);
  }

  [[nodiscard]] double dot(const Buffer<Scalar>& left, const Buffer<Scalar>& right) const {
    return sweep_sum(objective_,
                     [&](Range tile) { return view(left, tile).dot(view(right, tile)); });
  }

  // Evaluates x + step * direction, into the other x and gradient.
  Evaluation try_step(double step) {
    sweep(objective_, [&](Range tile) {
      view(other_x_, tile) = view(x_, tile) + static_cast<Scalar>(step) * view(direction_, tile);
    });
    return evaluate_all(other_x_, other_gradient_);
  }

  // Moves to the point last tried. The other x and gradient become those that were left.
  void accept(Evaluation trial) {
    std::swap(x_, other_x_);
    std::swap(gradient_, other_gradient_);
    current_ = trial;
  }

  // Searches along the direction from the given step, and leaves there the step that it took.
  EpochStatus search(double slope, double& step, StopHook should_stop) {
    if (!(slope < 0)) return EpochStatus::kStationary;
    Evaluation trial;
    bool stopped = false;
    const auto probe = [&](double length) -> std::optional<LinePoint> {
      stopped = should_stop();
      if (stopped) return std::nullopt;
      trial = try_step(length);
      return LinePoint{length, trial.value, dot(other_gradient_, direction_)};
    };
    const auto found = search_line({0, current_.value, slope}, step, kPrecision, probe);
    if (!found) return stopped ? EpochStatus::kCutShort : EpochStatus::kStationary;
    step = found->step;
    accept(trial);
    return EpochStatus::kDescending;
  }

  using Solver<Scalar>::objective_, Solver<Scalar>::x_;
  bool precondition_;
  Buffer<Scalar> gradient_;
  Buffer<Scalar> other_x_;
  Buffer<Scalar> other_gradient_;
  Buffer<Scalar> direction_;
  Evaluation current_;
  double passes_ = 0;  // in this epoch

 private:
  virtual EpochStatus iterate(StopHook should_stop) = 0;

  Evaluation evaluate_all(const Buffer<Scalar>& x, Buffer<Scalar>& gradient) {
    passes_ += 1;
    return objective_.evaluate(x, {0, objective_.subsets()}, RandomKey(1).child(draws_), gradient);
  }

  Index has_gradient_ = 0;
  Index draws_ = 0;
};

}  // namespace hamsi
