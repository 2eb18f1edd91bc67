#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "solvers/full_batch.hpp"
#include "solvers/settings.hpp"
#include "support/require.hpp"

namespace hamsi {

// Newton's method, with each direction found by preconditioned conjugate gradients, and kept safe
// by a line search or a trust region (Nocedal and Wright, algorithms 7.1 and 7.2).
template <class Scalar>
class Newton final : public FullBatchSolver<Scalar> {
 public:
  Newton(Objective<Scalar>& objective, std::span<const Scalar> start,
         const NewtonSettings& settings)
      : FullBatchSolver<Scalar>(objective, start, settings.precondition),
        settings_(settings),
        residual_(objective.size()),
        conjugate_(objective.size()),
        work_(objective.size()) {
    require(objective.has_hessian_product(),
            "Newton needs Hessian products, which this objective lacks; use lbfgs or hamsi");
  }

  void visit_state(StateVisitor& visitor) override {
    FullBatchSolver<Scalar>::visit_state(visitor);
    visitor.number("radius", radius_);
    visitor.number("first_residual", first_residual_);
  }

 private:
  using Base = FullBatchSolver<Scalar>;
  using Base::objective_, Base::x_, Base::gradient_, Base::direction_, Base::current_;
  using Base::passes_, Base::dot;

  // Lengths are measured in the norm of the inverse preconditioner.
  struct Direction {
    double squared_length = 0;
    double promised_decrease = 0;
  };

  EpochStatus iterate(StopHook should_stop) override {
    this->update_preconditioner();
    passes_ += objective_.linearize(x_);
    if (settings_.trust_region) return step_in_region(should_stop);
    if (!find_direction(should_stop)) return EpochStatus::kCutShort;
    double step = 1;
    const EpochStatus status = this->search(dot(gradient_, direction_), step, should_stop);
    if (status != EpochStatus::kStationary) return status;
    // Inexact products, as at a kink, can spoil the direction. Only the gradient's own can tell.
    start_conjugate_gradients();
    std::swap(direction_, conjugate_);
    return this->search(dot(gradient_, direction_), step, should_stop);
  }

  EpochStatus step_in_region(StopHook should_stop) {
    constexpr int kMaxShrinks = 60;
    for (int shrinks = 0; shrinks < kMaxShrinks; ++shrinks) {
      const std::optional<Direction> found = find_direction(should_stop);
      if (!found) return EpochStatus::kCutShort;
      if (!(found->promised_decrease > Base::kPrecision * std::abs(current_.value))) break;
      const Evaluation trial = this->try_step(1);
      const double kept_promise = (current_.value - trial.value) / found->promised_decrease;
      const double length = std::sqrt(found->squared_length);
      if (!(kept_promise >= 0.25)) radius_ = length / 4;
      if (kept_promise > 0.75) radius_ = std::max(radius_, 3 * length);
      if (kept_promise > 1e-4) {
        this->accept(trial);
        return EpochStatus::kDescending;
      }
    }
    return EpochStatus::kStationary;
  }

  // Solves H d = -g roughly, and more exactly as the gradient falls. It stops at the edge of the
  // trust region, and where the curvature is not positive.
  std::optional<Direction> find_direction(StopHook should_stop) {
    double residual = start_conjugate_gradients();
    if (first_residual_ == 0) first_residual_ = residual;
    const double enough = residual * std::min(0.01, std::sqrt(residual / first_residual_));
    Direction found;
    double overlap = 0;  // of the direction so far and the conjugate one
    double conjugate_squared = residual;
    for (Index products = 0; products < settings_.max_products && residual > enough; ++products) {
      if (should_stop()) return std::nullopt;
      passes_ += objective_.hessian_product(conjugate_, work_);
      const double curvature = dot(conjugate_, work_);
      const double to_minimum = curvature > 0 ? residual / curvature : kInfinity;
      const double room = std::max(0.0, radius_ * radius_ - found.squared_length);
      const double to_edge =
          (std::sqrt(overlap * overlap + conjugate_squared * room) - overlap) / conjugate_squared;
      double step = std::min(to_minimum, to_edge);
      if (std::isinf(step)) step = products == 0 ? 1 : 0;
      found.promised_decrease += step * (residual - step * curvature / 2);
      found.squared_length += step * (2 * overlap + step * conjugate_squared);
      const double previous = std::exchange(residual, move(step));
      if (step < to_minimum) break;

      const double keep = residual / previous;
      overlap = keep * (overlap + step * conjugate_squared);
      conjugate_squared = residual + keep * keep * conjugate_squared;
      sweep(objective_, [&](Range tile) {
        view(conjugate_, tile) =
            view(work_, tile) + static_cast<Scalar>(keep) * view(conjugate_, tile);
      });
    }
    return found;
  }

  double start_conjugate_gradients() {
    return sweep_sum(objective_, [&](Range tile) {
      view(direction_, tile).setZero();
      view(residual_, tile) = -view(gradient_, tile);
      return precondition_residual(tile, conjugate_);
    });
  }

  // Steps along the conjugate direction, whose product with H is in the work vector.
  double move(double step) {
    return sweep_sum(objective_, [&](Range tile) {
      view(direction_, tile) += static_cast<Scalar>(step) * view(conjugate_, tile);
      view(residual_, tile) -= static_cast<Scalar>(step) * view(work_, tile);
      return precondition_residual(tile, work_);
    });
  }

  // Sets target = P r, and returns r'P r.
  double precondition_residual(Range tile, Buffer<Scalar>& target) const {
    if (this->precondition_) {
      objective_.precondition(tile, residual_.data() + tile.begin, target.data() + tile.begin);
    } else {
      view(target, tile) = view(residual_, tile);
    }
    return view(residual_, tile).dot(view(target, tile));
  }

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  NewtonSettings settings_;
  Buffer<Scalar> residual_;
  Buffer<Scalar> conjugate_;
  Buffer<Scalar> work_;
  double radius_ = kInfinity;  // until a step disappoints
  double first_residual_ = 0;
};

}  // namespace hamsi
