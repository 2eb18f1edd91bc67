#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "objectives/feature_kernels.hpp"
#include "objectives/linear/objective.hpp"
#include "objectives/solver.hpp"
#include "support/eigen_views.hpp"

namespace hamsi::linear {

// The dual of one output's objective (Hsieh et al., 2008). With c a row's weight over alpha, it
// maximizes
//
//   sum of a - |w|^2 / 2,   where w = sum of a y x,   0 <= a <= c,   and sum of a y = 0.
//
// The squared hinge has no upper bound, and subtracts a^2 / 4c. The logistic loss has c times the
// entropy of a / c in place of a. The equality comes from the unpenalized intercept, and would stop
// any one a from moving. So it is held by an augmented Lagrangian, whose multiplier is the
// intercept and is updated after every sweep.
template <class Scalar>
class DualProblem {
 public:
  DualProblem(const LinearObjective<Scalar>& objective, Index output)
      : examples_(objective.examples()),
        squared_(objective.settings().loss == LossKind::kSquaredHinge),
        logistic_(objective.settings().loss == LossKind::kLogistic),
        rows_(objective.terms()),
        w_(examples_.columns()) {
    const Survey<Scalar>& survey = objective.surveyed();
    // The second term lets a sweep move the intercept even where the features are tiny.
    const double least = objective.settings().alpha * std::sqrt(static_cast<double>(rows_.size()));
    stiffness_ =
        objective.settings().intercept ? std::max(kStiffness * survey.mean_squared_norm, least) : 0;
    for (Index row = 0; row < std::ssize(rows_); ++row) {
      const auto bound = static_cast<Scalar>(examples_.weights[row] / objective.settings().alpha);
      rows_[row] = {0, bound, objective.loss().sign(output, examples_.classes[row]),
                    survey.squared_norms[row]};
    }
    std::ranges::fill(w_, 0);
  }

  [[nodiscard]] const Buffer<Scalar>& weights() const { return w_; }
  [[nodiscard]] Scalar intercept() const {
    return static_cast<Scalar>(multiplier_ + stiffness_ * imbalance_);
  }

  // Puts aside the rows that sit at a bound and, by these scores, are far from leaving it.
  void choose_rows(const Scalar* scores, Index stride) {
    const Index count = std::ssize(rows_);
    Scalar shift = 0;
    const auto slope_at = [&](Index row) {
      return slope(rows_[row], scores[row * stride] + shift);
    };
    worst_ = logistic_ ? 1 : 0;  // The logistic dual has no row at a bound.
    for (Index row = 0; row < count && !logistic_; ++row) {
      worst_ = std::max(worst_, violation(rows_[row], slope_at(row)));
    }
    if (const auto pull = static_cast<Scalar>(stiffness_ * std::abs(imbalance_));
        pull > worst_ && !logistic_) {
      worst_ = pull;
      shift = shift_to_next_bound(slope_at);
      multiplier_ += shift;
    }
    active_.resize(count);
    Index kept = 0;
    for (Index row = 0; row < count; ++row) {
      active_[kept] = row;
      const bool settled =
          !logistic_ && is_settled(rows_[row], slope_at(row), worst_ * kSettledMargin);
      kept += rows_[row].bound > 0 && !settled ? 1 : 0;
    }
    active_.resize(kept);
  }

  // Sweeps the chosen rows until their violations have shrunk, or `budget` visits are spent, and
  // returns the visits.
  template <class Rows>
  Index descend(const Rows& x, Index budget, RandomKey key) {
    const Scalar enough = worst_ * kProgressPerEpoch;
    Index visits = 0;
    for (Index round = 0; !active_.empty() && visits < budget && worst_ > enough; ++round) {
      visits += std::ssize(active_);
      shuffle(key.child(round));
      sweep(x);
    }
    return visits;
  }

  // The dual's value at a nearby point that meets the equality: a lower bound on the minimum of the
  // primal over alpha.
  template <class Rows>
  [[nodiscard]] double lower_bound(const Rows& x) const {
    double value = 0;
    double excess = 0;
    for (const Row& row : rows_) {
      value += gain(row, row.a);
      excess += static_cast<double>(row.a) * row.sign;
    }
    std::vector<Scalar> w(w_.begin(), w_.end());
    // Lowering a row that is between its bounds costs the least, so those go first.
    for (const bool free : {true, false}) {
      for (Index i = 0; stiffness_ > 0 && excess != 0 && i < std::ssize(rows_); ++i) {
        const Row& row = rows_[i];
        if (row.a == 0 || row.sign * excess < 0 || (row.a < upper(row)) != free) continue;
        const double cut = std::min<double>(row.a, std::abs(excess));
        value += gain(row, row.a - cut) - gain(row, row.a);
        excess -= cut * row.sign;
        add_row(x, i, static_cast<Scalar>(-cut * row.sign), w.data());
      }
    }
    return value - view(w, {0, std::ssize(w)}).template cast<double>().squaredNorm() / 2;
  }

  void visit_state(StateVisitor& visitor, const std::string& prefix) {
    visitor.array(prefix + "rows", std::span(&rows_.front().a, 4 * rows_.size()));
    visitor.array(prefix + "weights", w_);
    visitor.number(prefix + "multiplier", multiplier_);
    visitor.number(prefix + "imbalance", imbalance_);
  }

 private:
  // The equality's penalty acts as one more feature, of this share of a row's squared norm. At 1,
  // the sweeps needed on census and web data double.
  static constexpr double kStiffness = 0.02;
  // As fractions of the worst violation. Every epoch looks at all rows again, so setting one aside
  // too early costs little.
  static constexpr Scalar kSettledMargin = 0.03F;
  static constexpr Scalar kProgressPerEpoch = 0.1F;

  // Side by side, since rows are visited at random.
  struct Row {
    Scalar a;
    Scalar bound;  // c
    Scalar sign;
    Scalar squared_norm;
  };

  [[nodiscard]] Scalar upper(const Row& row) const {
    return squared_ ? std::numeric_limits<Scalar>::infinity() : row.bound;
  }
  [[nodiscard]] Scalar ridge(const Row& row) const {
    return squared_ && row.bound > 0 ? 1 / (2 * row.bound) : 0;
  }
  [[nodiscard]] double gain(const Row& row, double a) const {
    if (!logistic_) return a - ridge(row) * a * a / 2;
    const auto term = [](Scalar share) { return share > 0 ? -share * std::log(share) : 0; };
    const auto share = static_cast<Scalar>(a / row.bound);
    return a > 0 ? row.bound * (term(share) + term(1 - share)) : 0;
  }

  // The derivative of minus the dual by this row's a.
  [[nodiscard]] Scalar slope(const Row& row, Scalar score) const {
    return row.sign * score - 1 + ridge(row) * row.a;
  }
  // These two multiply where they could branch, since which side a row is on is a coin toss.
  [[nodiscard]] Scalar violation(const Row& row, Scalar slope) const {
    return std::max(
        static_cast<Scalar>(row.a > 0) * slope,
        static_cast<Scalar>(row.a < upper(row)) * static_cast<Scalar>(row.bound > 0) * -slope);
  }
  [[nodiscard]] bool is_settled(const Row& row, Scalar slope, Scalar margin) const {
    const Scalar outward =
        static_cast<Scalar>(row.a == 0) - static_cast<Scalar>(row.a == upper(row));
    return outward * slope > margin;
  }

  // At the optimum, a / c is the probability of the wrong class. This moves toward that by a Newton
  // step with the worst curvature on the way, so it cannot overshoot.
  static Scalar logistic_step(const Row& row, Scalar score, Scalar curvature) {
    const Scalar now = row.a / row.bound;
    const Scalar wanted = 1 / (1 + std::exp(row.sign * score));
    const Scalar steepest = std::clamp(Scalar{0.5}, std::min(now, wanted), std::max(now, wanted));
    return row.a +
           row.bound * (wanted - now) / (1 + curvature * row.bound * steepest * (1 - steepest));
  }

  // With every row at a bound, no sweep would mend the equality. This is how far the intercept must
  // move before a row that could mend it leaves its bound.
  template <class SlopeAt>
  [[nodiscard]] Scalar shift_to_next_bound(const SlopeAt& slope_at) const {
    const Scalar direction = imbalance_ > 0 ? 1 : -1;
    Scalar nearest = std::numeric_limits<Scalar>::infinity();
    for (Index index = 0; index < std::ssize(rows_); ++index) {
      const Row& row = rows_[index];
      const Scalar side = row.sign * direction;
      if (row.bound == 0 || row.a == (side > 0 ? 0 : upper(row))) continue;
      nearest = std::min(nearest, std::max(Scalar{0}, -side * slope_at(index)));
    }
    return std::isfinite(nearest) ? direction * nearest : 0;
  }

  // Many rows are shuffled in short runs, which memory delivers much faster than single rows.
  void shuffle(RandomKey key) {
    const Index run = std::ssize(active_) > 20'000 ? 8 : 1;
    for (Index i = std::ssize(active_) / run - 1; i > 0; --i) {
      const auto last = active_.begin() + i * run;
      const auto other = active_.begin() + key.below(i, i + 1) * run;
      if (other != last) std::swap_ranges(last, last + run, other);
    }
  }

  template <class Rows>
  void sweep(const Rows& x) {
    constexpr Index kAhead = 6;
    const Index count = std::ssize(active_);
    const Scalar margin = std::exchange(worst_, 0) * kSettledMargin;
    Index kept = 0;
    for (Index i = 0; i < count; ++i) {
      const Index far = active_[std::min(i + 3 * kAhead, count - 1)];
      __builtin_prefetch(&rows_[far]);
      prefetch_row_start(x, far);
      prefetch_row(x, active_[std::min(i + kAhead, count - 1)]);
      const Index index = active_[i];
      Row& row = rows_[index];
      const Scalar score = dot_row(x, index, w_.data()) + intercept();
      const Scalar gradient = slope(row, score);
      if (!logistic_ && is_settled(row, gradient, margin)) continue;
      active_[kept++] = index;
      worst_ = logistic_ ? 1 : std::max(worst_, violation(row, gradient));
      const Scalar curvature = row.squared_norm + static_cast<Scalar>(stiffness_) + ridge(row);
      const Scalar moved =
          logistic_ ? logistic_step(row, score, curvature) : row.a - gradient / curvature;
      const Scalar a = std::clamp(moved, Scalar{0}, upper(row));
      const Scalar change = (a - row.a) * row.sign;
      if (change == 0) continue;
      row.a = a;
      imbalance_ += change;
      add_row(x, index, change, w_.data());
    }
    active_.resize(kept);
    multiplier_ += stiffness_ * imbalance_;
  }

  const Examples<Scalar>& examples_;
  bool squared_;
  bool logistic_;
  std::vector<Row> rows_;
  Buffer<Scalar> w_;
  std::vector<Index> active_;
  Scalar worst_ = 0;  // of the violations of optimality, as last seen
  double stiffness_;
  double multiplier_ = 0;
  double imbalance_ = 0;  // the sum of a y
};

}  // namespace hamsi::linear
