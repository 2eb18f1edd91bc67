#pragma once

#include <cmath>

#include "solvers/full_batch.hpp"
#include "solvers/lbfgs_memory.hpp"
#include "solvers/settings.hpp"

namespace hamsi {

// L-BFGS, or gradient descent if it has no memory. An epoch is one line search.
template <class Scalar>
class Lbfgs : public FullBatchSolver<Scalar> {
 public:
  Lbfgs(Objective<Scalar>& objective, std::span<const Scalar> start, const LbfgsSettings& settings)
      : FullBatchSolver<Scalar>(objective, start, settings.precondition),
        memory_(objective, settings.memory, this->precondition_),
        capacity_(settings.memory) {}

  void visit_state(StateVisitor& visitor) override {
    FullBatchSolver<Scalar>::visit_state(visitor);
    memory_.visit_state(visitor);
    visitor.number("last_step", last_step_);
  }

 protected:
  using FullBatchSolver<Scalar>::objective_, FullBatchSolver<Scalar>::x_;
  using FullBatchSolver<Scalar>::gradient_, FullBatchSolver<Scalar>::direction_;
  using FullBatchSolver<Scalar>::other_x_, FullBatchSolver<Scalar>::other_gradient_;
  LbfgsMemory<Scalar> memory_;

 private:
  EpochStatus iterate(StopHook should_stop) override {
    this->update_preconditioner();
    const EpochStatus status = take_step(should_stop);
    if (status != EpochStatus::kStationary || memory_.size() == 0) return status;
    memory_.clear();  // Stale pairs may be what spoiled the direction.
    return take_step(should_stop);
  }

  EpochStatus take_step(StopHook should_stop) {
    const double slope = memory_.apply(gradient_, -1, direction_, [&](Range tile) {
      return view(gradient_, tile).dot(view(direction_, tile));
    });
    double step = first_step(slope);
    const EpochStatus status = this->search(slope, step, should_stop);
    if (status != EpochStatus::kDescending) return status;
    last_step_ = step;
    memory_.update(x_, other_x_, gradient_, other_gradient_, 1, capacity_);
    return status;
  }

  // A bare gradient has no natural scale: it first tries a move of length 1, and in gradient
  // descent a little more than what worked last.
  [[nodiscard]] double first_step(double slope) const {
    if (capacity_ == 0 && last_step_ > 0) return 1.5 * last_step_;
    return this->precondition_ || memory_.size() > 0 ? 1 : 1 / std::sqrt(-slope);
  }

  Index capacity_;
  double last_step_ = 0;
};

}  // namespace hamsi
