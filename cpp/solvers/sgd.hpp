#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "objectives/solver.hpp"
#include "objectives/sweep.hpp"
#include "solvers/settings.hpp"
#include "solvers/update_rule.hpp"
#include "support/random.hpp"

namespace hamsi {

// Stochastic gradient descent: x -= step * (a batch's estimate of the gradient), with batches
// drawn without replacement. An epoch that blows up is undone and retried with a shorter step,
// and without the averages that led there. One that is cut short is set aside, and the next call
// goes on with it. So neither needs a copy of the averages, which are up to twice the size of x.
template <class Scalar>
class Sgd final : public Solver<Scalar> {
 public:
  Sgd(Objective<Scalar>& objective, std::span<const Scalar> start, const SgdSettings& settings)
      : Solver<Scalar>(objective, start),
        settings_(settings),
        rule_(settings, objective.size(), objective.team()),
        epoch_start_(objective.size()),
        batch_(std::clamp<Index>(settings.batch_size, 1, objective.terms())) {}

  Epoch advance(StopHook should_stop) override {
    for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
      Progress progress = std::exchange(set_aside_, {});
      if (progress.visits == 0) copy_vector(objective_, x_.data(), epoch_start_.data());
      if (progress.visits > 0) std::swap(x_, epoch_start_);
      if (!finish_epoch(progress, should_stop)) {
        std::swap(x_, epoch_start_);
        set_aside_ = progress;
        return {EpochStatus::kCutShort, {}, 0};
      }
      passes_ += static_cast<double>(progress.visits) / static_cast<double>(visits());
      if (is_sound(progress.sum.value)) {
        ++epochs_;
        return {status(), progress.sum, std::exchange(passes_, 0)};
      }
      std::swap(x_, epoch_start_);
      rule_.restart(objective_.team());
      settings_.schedule.step /= 4;
    }
    return {EpochStatus::kDiverged, {}, std::exchange(passes_, 0)};
  }

  void visit_state(StateVisitor& visitor) override {
    Solver<Scalar>::visit_state(visitor);
    rule_.visit_state(visitor);
    visitor.count("epochs", epochs_, 0, std::numeric_limits<std::int32_t>::max());
    visitor.number("step", settings_.schedule.step);
    visitor.number("ceiling", ceiling_);
    visitor.number("trusted_norm", trusted_norm_);
    visitor.number("passes", passes_);
    visitor.count("visits", set_aside_.visits, 0, visits() - 1);
    visitor.number("running_value", set_aside_.sum.value);
    visitor.number("running_loss", set_aside_.sum.loss);
    if (set_aside_.visits > 0) visitor.array("unfinished_x", epoch_start_);
  }

 private:
  using Solver<Scalar>::objective_, Solver<Scalar>::x_;

  static constexpr int kMaxAttempts = 80;

  // How far an epoch has got.
  struct Progress {
    Index visits = 0;
    Evaluation sum;  // of the terms as they were met
  };

  [[nodiscard]] bool is_fused() const {
    return batch_.size() == 1 && rule_.is_plain() && objective_.has_termwise_descent();
  }

  // An epoch's subsets or batches.
  [[nodiscard]] Index visits() const {
    return is_fused() ? objective_.subsets() : ceil_div(objective_.terms(), batch_.size());
  }

  // Makes the epoch's remaining visits. Returns false if it was cut short.
  bool finish_epoch(Progress& progress, StopHook should_stop) {
    const bool fused = is_fused();
    const Index count = visits();
    const RandomKey key = RandomKey(settings_.seed).child(epochs_);
    const Permutation order(fused ? objective_.subsets() : objective_.terms(), key);
    const double fraction = 1 / static_cast<double>(count);
    auto& [visit, sum] = progress;
    for (; visit < count && std::isfinite(sum.value); ++visit) {
      if (should_stop()) return false;
      const double step = settings_.schedule.at(static_cast<double>(epochs_) +
                                                static_cast<double>(visit) * fraction);
      sum += fused ? objective_.descend_termwise(x_, order[visit], key.child(visit), step,
                                                 settings_.precondition)
                   : descend_on_batch(draw_batch(order, visit), key.child(visit), step);
    }
    return true;
  }

  std::span<const Index> draw_batch(const Permutation& order, Index visit) {
    const Index first = visit * batch_.size();
    const Index count = std::min(batch_.size(), objective_.terms() - first);
    const bool full = count == objective_.terms();
    for (Index i = 0; i < count; ++i) batch_[i] = full ? i : order[first + i];
    return Range{0, count}.of(std::span<const Index>(batch_));
  }

  // A short last batch takes a shorter step, so that every term has the same weight.
  Evaluation descend_on_batch(std::span<const Index> terms, RandomKey key, double step) {
    rule_.begin(step, static_cast<double>(objective_.terms()) / static_cast<double>(batch_.size()));
    const auto update = [&](Range range, const Scalar* gradient, Scalar gain) {
      rule_.apply(range, gradient, settings_.precondition ? gain : 1, x_.data());
    };
    const Evaluation evaluation = objective_.evaluate_batch(x_, terms, key, update);
    objective_.project(x_);
    return evaluation;
  }

  // The running sum does not see what the last steps did, and a full evaluation costs a third of an
  // epoch. So x is evaluated only when the sum looks bad or the norm of x has doubled.
  bool is_sound(double running_value) {
    const double norm = squared_norm(x_);
    if (!std::isfinite(norm) || !std::isfinite(running_value)) return false;
    if (epochs_ == 0) trusted_norm_ = squared_norm(epoch_start_);
    const bool jumped = norm > 4 * trusted_norm_;
    if (epochs_ == 0) {
      const double first = jumped ? value_at(epoch_start_) : running_value;
      ceiling_ = first + std::abs(first);
    }
    if (!jumped && running_value <= ceiling_) return true;
    const double value = value_at(x_);
    if (!(value <= ceiling_ || value <= value_at(epoch_start_))) return false;
    trusted_norm_ = norm;
    return true;
  }

  [[nodiscard]] double squared_norm(const Buffer<Scalar>& x) const {
    return sweep_sum(objective_, [&](Range tile) { return view(x, tile).squaredNorm(); });
  }

  double value_at(const Buffer<Scalar>& x) {
    return objective_.evaluate(x, {0, objective_.subsets()}, RandomKey(), {}).value;
  }

  // A step that falls to zero on a fixed date stalls whether or not x is near a minimum, and
  // random terms make any one change a matter of luck.
  [[nodiscard]] EpochStatus status() const {
    return settings_.schedule.decay == Decay::kLinear || objective_.is_random()
               ? EpochStatus::kExploring
               : EpochStatus::kDescending;
  }

  SgdSettings settings_;
  UpdateRule<Scalar> rule_;
  Buffer<Scalar> epoch_start_;  // between calls, where an epoch that was cut short had got to
  Buffer<Index> batch_;
  Index epochs_ = 0;
  double ceiling_ = 0;  // twice the objective at the start
  double trusted_norm_ = 0;
  Progress set_aside_;
  double passes_ = 0;  // in this epoch's attempts that have ended
};

}  // namespace hamsi
