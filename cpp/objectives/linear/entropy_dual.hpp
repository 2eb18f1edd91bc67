#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "objectives/linear/dual_sweeper.hpp"

namespace hamsi::linear {

// The dual of logistic and softmax regression (Yu, Huang and Lin, 2011). Each row holds a
// probability p for each class. With c its weight over alpha and y its class's indicator, this
// maximizes
//
//   sum of c entropy(p) - |W|^2 / 2,   where W = sum of c x (y - p)',   and sum of c (y - p) = 0.
//
// At the optimum, p is what the row's scores predict. With one output, only class 1's is kept.
template <class Scalar>
class EntropyDual {
 public:
  EntropyDual(const LinearObjective<Scalar>& objective, Index /*output*/, const Team& team)
      : objective_(objective),
        examples_(objective.examples()),
        outputs_(objective.settings().outputs),
        width_(objective.width()),
        sweeper_(objective, width_, 0.25, team),
        stiffness_(intercept_stiffness(objective)),
        multipliers_(Array::Zero(width_)),
        rows_(examples_.size() * stride()) {
    std::ranges::fill(rows_, 0);
    for (Index row = 0; row < examples_.size(); ++row) {
      Scalar* const state = &rows_[row * stride()];
      state[kBound] = static_cast<Scalar>(examples_.weights[row] / objective.settings().alpha);
      state[kSquaredNorm] = objective.statistics().squared_norms[row];
      const std::int32_t label = examples_.classes[row];
      state[kProbabilities + (width_ == 1 ? 0 : label)] =
          width_ == 1 ? static_cast<Scalar>(label) : 1;
    }
  }

  // The bytes of a record for every row, and of an order of the rows.
  [[nodiscard]] static double bytes(Index rows, Index width) {
    return bytes_of<Scalar>(rows, kProbabilities + width) + bytes_of<Index>(rows);
  }

  // Sweeps the rows a few times, and returns the visits. With two classes, a row whose step gains
  // next to nothing may sit out the rest of the epoch.
  template <class Rows>
  Index descend(const Rows& x, const Scalar* /*scores*/, RandomKey key) {
    sweeper_.choose([&](Index row) { return examples_.weights[row] > 0; });
    const Index budget = sweeper_.budget();
    Index visits = 0;
    // Among dense rows, or over many sweeps, the others' steps would disturb it too much.
    const bool may_settle = !is_dense(examples_.features) && budget <= 4 * examples_.size();
    const Index too_few = sweeper_.chosen() / 16;  // to gain much without the others
    for (Index round = 0; visits < budget && sweeper_.chosen() > too_few; ++round) {
      visits += sweeper_.chosen();
      const auto sweep = [&](const auto& step) {
        return sweeper_.sweep(x, rows_.data(), stride(), key.child(round), step).total;
      };
      if (width_ == 1) {
        const double small = kSettledShare * gained_ / static_cast<double>(examples_.size());
        gained_ = sweep([&](Index row, DualView<Scalar> w) {
          const Scalar gain = step_logistic(x, row, w);
          return !may_settle || gain > small ? std::optional(gain) : std::nullopt;
        });
      } else if constexpr (std::is_constructible_v<Features<Scalar>, Rows>) {  // not deferred
        sweep([&](Index row, DualView<Scalar> w) {
          step_softmax(x, row, w);
          return std::optional<Scalar>(0);
        });
      }
      multipliers_ = intercepts();
    }
    return visits;
  }

  [[nodiscard]] Scalar* weights() { return sweeper_.own_weights(); }

  void write_into(std::span<Scalar> x) const {
    std::ranges::copy(sweeper_.weights(), x.begin());
    std::ranges::copy(intercepts().eval(), x.last(width_).begin());
  }

  // The dual's value at a nearby point that meets the equality: a lower bound on the minimum of the
  // primal over alpha. Every row gives up the same share of each class that has too much.
  //
  // That moves W by some D. The scores give W . D, and the triangle inequality bounds |D|.
  template <class Rows>
  [[nodiscard]] double lower_bound(const Rows& /*x*/, const Scalar* scores) const {
    const Index classes = std::max<Index>(2, outputs_);
    Eigen::ArrayXd held = Eigen::ArrayXd::Zero(classes);
    Eigen::ArrayXd excess = held;
    if (stiffness_ > 0) {
      for_each_chunk({0, examples_.size()}, kChunk, [&](Range rows) {
        held += (probabilities_of(rows).template cast<double>().colwise() *
                 field(kBound, rows).template cast<double>())
                    .colwise()
                    .sum();
      });
      excess = held;
      for (Index row = 0; row < examples_.size(); ++row)
        excess[examples_.classes[row]] -= rows_[row * stride() + kBound];
    }
    constexpr double kTiny = std::numeric_limits<Scalar>::min();
    const Array given = (excess.max(0.0) / held.max(kTiny)).template cast<Scalar>();
    const Array taken =
        (excess.min(0.0) / std::min(-kTiny, excess.min(0.0).sum())).template cast<Scalar>();
    const Array offsets = intercepts().head(outputs_);
    const Eigen::Array2d sums = objective_.team().sum_shares(
        examples_.size(), Eigen::Array2d::Zero().eval(), [&](Range mine) {
          Eigen::Array2d sum = Eigen::Array2d::Zero();
          for_each_chunk(mine, kChunk, [&](Range rows) {
            const Array bounds = field(kBound, rows);
            Table probabilities = probabilities_of(rows);
            if (stiffness_ > 0) {
              Table lost = probabilities.rowwise() * given.transpose();
              lost -= (lost.rowwise().sum().eval().matrix() * taken.matrix().transpose()).array();
              probabilities -= lost;
              const auto moved = lost.rightCols(outputs_);
              const auto own = columns(scores + rows.begin * width_, width_, rows.size())
                                   .array()
                                   .topRows(outputs_)
                                   .colwise() -
                               offsets;
              sum[0] -= ((moved * own.transpose()).colwise() * bounds).sum();
              sum[1] +=
                  (bounds * (moved.square().rowwise().sum() * field(kSquaredNorm, rows)).sqrt())
                      .sum();
            }
            probabilities *= probabilities.max(static_cast<Scalar>(kTiny)).log();
            sum[0] -= (bounds.matrix().transpose() * probabilities.matrix()).sum();
          });
          return sum;
        });
    const double squares = squared_norm(sweeper_.weights().first(examples_.columns() * width_));
    return sums[0] - (squares + sums[1] * sums[1]) / 2;
  }

  void visit_state(StateVisitor& visitor, const std::string& prefix) {
    sweeper_.visit_state(visitor, prefix);
    visitor.array(prefix + "rows", rows_);
    visitor.number(prefix + "gained", gained_);
    visitor.array(prefix + "multipliers", numbers_of(multipliers_));
  }

 private:
  using Array = Eigen::Array<Scalar, Eigen::Dynamic, 1>;
  using Table = Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

  // A row's state lies side by side, since rows are visited at random.
  static constexpr Index kBound = 0, kSquaredNorm = 1, kProbabilities = 2;
  static constexpr Index kChunk = 256;
  // A row steps again while its scores move by more than this. With one step each, word counts
  // need three times the sweeps.
  static constexpr Scalar kSmallMove = 0.3F;
  static constexpr int kMostSteps = 20;
  // Of a mean row's gain in the sweep before. At ten times this, some text takes more sweeps.
  static constexpr double kSettledShare = 0.003;

  [[nodiscard]] Index stride() const { return kProbabilities + width_; }
  [[nodiscard]] auto intercepts() const {
    return multipliers_ + stiffness_ * view(sweeper_.imbalance(), {0, width_}).array();
  }
  [[nodiscard]] auto field(Index which, Range rows) const {
    return columns(&rows_[rows.begin * stride()], stride(), rows.size())
        .row(which)
        .transpose()
        .array();
  }
  // A column for each class.
  [[nodiscard]] Table probabilities_of(Range rows) const {
    Table probabilities(rows.size(), std::max<Index>(2, outputs_));
    for (Index output = 0; output < outputs_; ++output)
      probabilities.col(width_ == 1 ? 1 : output) = field(kProbabilities + output, rows);
    if (width_ == 1) probabilities.col(0) = 1 - probabilities.col(1);
    return probabilities;
  }

  // How far a row's own scores fall when its p rises by 1.
  [[nodiscard]] Scalar feedback(const Scalar* state, DualView<Scalar> w) const {
    return w.gain * w.reach * state[kBound] * (state[kSquaredNorm] + stiffness_);
  }

  // Newton steps toward the prediction, with the worst curvature on the way, so none overshoots.
  // Returns about twice what the dual gains.
  template <class Rows>
  Scalar step_logistic(const Rows& x, Index row, DualView<Scalar> w) {
    Scalar* const state = &rows_[row * stride()];
    const Scalar fall = feedback(state, w);
    Scalar score =
        w.gain * (dot_row(x, row, w.weights) + stiffness_ * *w.imbalance) + multipliers_[0];
    Scalar probability = state[kProbabilities];
    Scalar gain = 0;
    for (int i = 0; i < kMostSteps; ++i) {
      // Single precision will do, since the gap goes with the square of the error.
      const Scalar wanted = Scalar{1} / (Scalar{1} + std::exp(static_cast<float>(-score)));
      const Scalar steepest = std::min(std::max(Scalar{0.5}, std::min(probability, wanted)),
                                       std::max(probability, wanted));
      const Scalar bend = steepest * (1 - steepest);
      const Scalar rise = (wanted - probability) / (1 + fall * bend);
      gain += rise * (wanted - probability) / std::max(bend, std::numeric_limits<Scalar>::min());
      probability += rise;
      score -= fall * rise;
      if (std::abs(fall * rise) < kSmallMove) break;
    }
    const Scalar change = w.reach * state[kBound] * (state[kProbabilities] - probability);
    state[kProbabilities] = probability;
    *w.imbalance += change;
    add_row(x, row, change, w.weights);
    return state[kBound] * gain;
  }

  // The same, along the line from p to the prediction.
  template <class Rows>
  void step_softmax(const Rows& x, Index row, DualView<Scalar> w) {
    thread_local std::vector<Scalar> scratch;
    thread_local Array scores, probabilities, wanted, damping;
    const Range all{0, width_};
    Scalar* const state = &rows_[row * stride()];
    const Scalar fall = feedback(state, w);
    auto imbalance = view(w.imbalance, all).array();
    auto kept = view(state + kProbabilities, all).array();
    const RowTile product(x, {&row, 1}, width_, scratch);
    damping = stiffness_ * imbalance;
    scores.resize(width_);
    product.multiply(w.weights, damping.data(), scores.data());
    scores = w.gain * scores + multipliers_;
    scores.tail(width_ - outputs_) = -std::numeric_limits<Scalar>::infinity();
    probabilities = kept;
    for (int i = 0; i < kMostSteps; ++i) {
      wanted = (scores - scores.maxCoeff()).exp();
      wanted.tail(width_ - outputs_) = 0;
      wanted *= 1 / wanted.sum();
      // Along wanted - p, the entropy curves by at least the sum of (wanted - p)^2 / max(wanted,
      // p).
      damping = (wanted - probabilities).square();
      const Scalar bend =
          (damping / wanted.max(probabilities).max(std::numeric_limits<Scalar>::min())).sum();
      if (!(bend > 0)) break;
      wanted = bend / (bend + fall * damping.sum()) * (wanted - probabilities);
      probabilities += wanted;
      scores -= fall * wanted;
      if (fall * wanted.abs().maxCoeff() < kSmallMove) break;
    }
    wanted = w.reach * state[kBound] * (kept - probabilities);
    kept = probabilities;
    imbalance += wanted;
    product.accumulate(wanted.data(), w.weights);
  }

  const LinearObjective<Scalar>& objective_;
  const Examples<Scalar>& examples_;
  Index outputs_;
  Index width_;
  DualSweeper<Scalar> sweeper_;
  Scalar stiffness_;
  double gained_ = 0;  // in the last sweep
  Array multipliers_;
  Buffer<Scalar> rows_;
};

}  // namespace hamsi::linear
