#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "objectives/linear/dual_sweeper.hpp"

namespace hamsi::linear {

// The dual of one output of an SVM (Hsieh et al., 2008). With c a row's weight over alpha, it
// maximizes
//
//   sum of a - |w|^2 / 2,   where w = sum of a y x,   0 <= a <= c,   and sum of a y = 0.
//
// The squared hinge has no upper bound, and subtracts a^2 / 4c.
template <class Scalar>
class HingeDual {
 public:
  HingeDual(const LinearObjective<Scalar>& objective, Index output, const Team& team)
      : output_(output),
        width_(objective.width()),
        squared_(objective.settings().loss == LossKind::kSquaredHinge),
        sweeper_(objective, 1, 1, team),
        stiffness_(intercept_stiffness(objective)),
        rows_(objective.terms()) {
    const Examples<Scalar>& examples = objective.examples();
    for (Index row = 0; row < std::ssize(rows_); ++row) {
      const auto bound = static_cast<Scalar>(examples.weights[row] / objective.settings().alpha);
      rows_[row] = {0, bound, objective.loss().sign(output, examples.classes[row]),
                    objective.statistics().squared_norms[row]};
    }
  }

  // The bytes of all outputs' problems. Each has a record for every row, and an order of the rows.
  [[nodiscard]] static double bytes(Index rows, Index outputs) {
    return bytes_of<Row>(rows, outputs) + bytes_of<Index>(rows, outputs);
  }

  // Sweeps the rows that matter by these scores, until their violations have shrunk or the budget
  // is spent, and returns the visits.
  template <class Rows>
  Index descend(const Rows& x, const Scalar* scores, RandomKey key) {
    Scalar worst = choose_rows(scores);
    const Scalar enough = worst * kProgressPerEpoch;
    const Index budget = sweeper_.budget();
    Index visits = 0;
    for (Index round = 0; sweeper_.chosen() > 0 && visits < budget && worst > enough; ++round) {
      visits += sweeper_.chosen();
      const auto visit = [&, margin = worst * kSettledMargin](Index row, DualView<Scalar> w) {
        return step(x, row, w, margin);
      };
      worst = sweeper_.sweep(x, rows_.data(), 1, key.child(round), visit).greatest;
      multiplier_ += kMultiplierStep * pull();
    }
    return visits;
  }

  [[nodiscard]] Scalar* weights() { return sweeper_.own_weights(); }

  void write_into(std::span<Scalar> x) const {
    const std::span<const Scalar> w = sweeper_.weights();
    if (width_ == 1) {
      std::ranges::copy(w, x.begin());
    } else {
      columns(x.data(), width_, std::ssize(w)).row(output_) = view(w, {0, std::ssize(w)});
    }
    x.last(width_)[output_] = static_cast<Scalar>(multiplier_ + pull());
  }

  // The dual's value at a nearby point that meets the equality: a lower bound on the minimum of the
  // primal over alpha.
  template <class Rows>
  [[nodiscard]] double lower_bound(const Rows& x, const Scalar* /*scores*/) const {
    double value = 0;
    double excess = 0;
    for (const Row& row : rows_) {
      value += gain(row, row.a);
      excess += static_cast<double>(row.a) * row.sign;
    }
    const std::span<const Scalar> weights = sweeper_.weights().first(x.columns);
    if (stiffness_ == 0) return value - squared_norm(weights) / 2;
    std::vector<Scalar> w(weights.begin(), weights.end());
    // Lowering a row that is between its bounds costs the least, so those go first.
    for (const bool free : {true, false}) {
      for (Index i = 0; excess != 0 && i < std::ssize(rows_); ++i) {
        const Row& row = rows_[i];
        if (row.a == 0 || row.sign * excess < 0 || (row.a < upper(row)) != free) continue;
        const double cut = std::min<double>(row.a, std::abs(excess));
        value += gain(row, row.a - cut) - gain(row, row.a);
        excess -= cut * row.sign;
        add_row(x, i, static_cast<Scalar>(-cut * row.sign), w.data());
      }
    }
    return value - squared_norm<Scalar>(w) / 2;
  }

  void visit_state(StateVisitor& visitor, const std::string& prefix) {
    visitor.array(prefix + "rows", std::span(&rows_[0].a, 4 * rows_.size()));
    sweeper_.visit_state(visitor, prefix);
    visitor.number(prefix + "multiplier", multiplier_);
  }

 private:
  // As fractions of the worst violation. Every epoch looks at all rows again, so setting one aside
  // too early costs little.
  static constexpr Scalar kSettledMargin = 0.03F;
  static constexpr Scalar kProgressPerEpoch = 0.1F;
  // A sweep only begins to answer a change in the multiplier, so whole steps make it swing. On a
  // million sparse rows they took three times the passes.
  static constexpr Scalar kMultiplierStep = 0.7F;

  // Side by side, since rows are visited at random.
  struct Row {
    Scalar a;
    Scalar bound;  // c
    Scalar sign;
    Scalar squared_norm;
  };

  [[nodiscard]] Scalar upper(const Row& row) const {
    return squared_ && row.bound > 0 ? std::numeric_limits<Scalar>::infinity() : row.bound;
  }
  [[nodiscard]] Scalar ridge(const Row& row) const {
    return squared_ && row.bound > 0 ? 1 / (2 * row.bound) : 0;
  }
  [[nodiscard]] double gain(const Row& row, double a) const { return a - ridge(row) * a * a / 2; }
  [[nodiscard]] Scalar pull() const { return stiffness_ * *sweeper_.imbalance(); }

  // The derivative of minus the dual by this row's a.
  [[nodiscard]] Scalar slope(const Row& row, Scalar score) const {
    return row.sign * score - 1 + ridge(row) * row.a;
  }
  // How hard the slope presses a row against its bound. If negative, it is the row's violation of
  // optimality. Which side a row is on is a coin toss, so this must not branch.
  [[nodiscard]] Scalar pressure(const Row& row, Scalar slope) const {
    constexpr Scalar kHeld = std::numeric_limits<Scalar>::infinity();
    const Scalar on_rising = row.a < upper(row) ? slope : kHeld;
    const Scalar on_falling = row.a > 0 ? -slope : kHeld;
    return std::min(on_rising, on_falling);
  }

  // Puts aside the rows that sit at a bound and, by these scores, are far from leaving it. Returns
  // the worst violation of optimality.
  Scalar choose_rows(const Scalar* scores) {
    Scalar shift = 0;
    const auto slope_at = [&](Index row) {
      return slope(rows_[row], scores[row * width_ + output_] + shift);
    };
    Eigen::Array<Scalar, Eigen::Dynamic, 1> pressures(rows_.size());
    const auto measure = [&] {
      for (Index row = 0; row < rows_.size(); ++row)
        pressures[row] = pressure(rows_[row], slope_at(row));
    };
    measure();
    Scalar worst = std::max(Scalar{0}, -pressures.minCoeff());
    if (std::abs(pull()) > worst) {
      worst = std::abs(pull());
      shift = shift_to_next_bound(slope_at);
      multiplier_ += shift;
      measure();
    }
    sweeper_.choose([&](Index row) { return pressures[row] <= worst * kSettledMargin; });
    return worst;
  }

  // With every row at a bound, no sweep would mend the equality. This is how far the intercept must
  // move before a row that could mend it leaves its bound.
  template <class SlopeAt>
  [[nodiscard]] Scalar shift_to_next_bound(const SlopeAt& slope_at) const {
    const Scalar direction = pull() > 0 ? 1 : -1;
    Scalar nearest = std::numeric_limits<Scalar>::infinity();
    for (Index index = 0; index < std::ssize(rows_); ++index) {
      const Row& row = rows_[index];
      const Scalar side = row.sign * direction;
      if (row.bound == 0 || row.a == (side > 0 ? 0 : upper(row))) continue;
      nearest = std::min(nearest, std::max(Scalar{0}, -side * slope_at(index)));
    }
    return std::isfinite(nearest) ? direction * nearest : 0;
  }

  // Returns the row's violation before the step, or nothing if it has settled.
  template <class Rows>
  std::optional<Scalar> step(const Rows& x, Index index, DualView<Scalar> w, Scalar margin) {
    Row& row = rows_[index];
    const Scalar offset = w.gain * stiffness_ * *w.imbalance + static_cast<Scalar>(multiplier_);
    const Scalar gradient = slope(row, w.gain * dot_row(x, index, w.weights) + offset);
    const Scalar pressed = pressure(row, gradient);
    if (pressed > margin) return std::nullopt;
    const Scalar curvature = w.gain * w.reach * (row.squared_norm + stiffness_) + ridge(row);
    const Scalar a = std::clamp(row.a - gradient / curvature, Scalar{0}, upper(row));
    if (const Scalar change = w.reach * row.sign * (a - row.a); change != 0) {
      row.a = a;
      *w.imbalance += change;
      add_row(x, index, change, w.weights);
    }
    return -pressed;
  }

  Index output_;
  Index width_;
  bool squared_;
  DualSweeper<Scalar> sweeper_;
  Scalar stiffness_;
  double multiplier_ = 0;
  Buffer<Row> rows_;
};

}  // namespace hamsi::linear
