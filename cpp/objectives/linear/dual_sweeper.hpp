#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "objectives/feature_kernels.hpp"
#include "objectives/linear/objective.hpp"
#include "objectives/solver.hpp"
#include "support/eigen_views.hpp"

namespace hamsi::linear {

// An unpenalized intercept adds an equality to the dual, which would stop any one row from moving.
// So an augmented Lagrangian holds it, whose multiplier is the intercept and is updated after every
// sweep. Its penalty acts as one more feature, with this square.
template <class Scalar>
Scalar intercept_stiffness(const LinearObjective<Scalar>& objective) {
  constexpr double kShare = 0.02;  // At 1, the sweeps needed on census and web data double.
  if (!objective.settings().intercept) return 0;
  // This lets a sweep move the intercept even where the features are tiny.
  const double least =
      objective.settings().alpha * std::sqrt(static_cast<double>(objective.terms()));
  return static_cast<Scalar>(std::max(kShare * objective.statistics().mean_squared_norm, least));
}

// What a step on one row's dual variables sees of the weights.
template <class Scalar>
struct DualView {
  Scalar* weights;    // a row for each feature
  Scalar* imbalance;  // the weights of one more feature, which is 1 in every row
  Scalar gain;        // multiplies whatever is read from them
  Scalar reach;       // multiplies whatever is added to them
};

// Of the answers that a sweep's steps gave.
template <class Scalar>
struct Answers {
  Scalar greatest = 0;
  Scalar total = 0;

  void operator+=(Answers other) {
    greatest = std::max(greatest, other.greatest);
    total += other.total;
  }
};

// Visits rows in a random order for a dual solver, and keeps the weights that they add up to.
//
// Each of K parts steps on its own copy of the weights, K times as far, as if the others had done
// the same. The copies' mean then holds every step once, and no two can overshoot together
// (CoCoA+; Ma et al., 2015).
//
// Where steps are short, the first sweep scales the weights up as if the rows so far were all that
// there are, which makes it as good as an epoch of SGD (Shalev-Shwartz and Zhang, 2013).
template <class Scalar>
class DualSweeper {
 public:
  // `curvature` is the most that the loss has, or 1 if it has a corner.
  DualSweeper(const LinearObjective<Scalar>& objective, Index width, double curvature,
              const Team& team)
      : team_(team),
        width_(width),
        size_((objective.examples().columns() + 1) * width),
        order_(objective.terms()) {
    const RowStatistics<Scalar>& statistics = objective.statistics();
    const auto rows = static_cast<double>(objective.terms());
    const double slack =
        objective.settings().alpha * rows / (curvature * statistics.mean_squared_norm);
    slack_ = static_cast<Index>(std::max(0.0, std::min(rows, slack)));
    team_ = team.limited_to(1 + slack_);  // More parts would only take shorter steps.
    row_length_ = ceil_div(statistics.entries + 1, objective.terms());
    rows_between_merges_ = 1024 + 2 * objective.examples().columns() / row_length_;
    copies_.emplace_back(size_);
    std::ranges::fill(copies_.front(), 0);
  }

  // The features' rows, and then the imbalance.
  [[nodiscard]] std::span<const Scalar> weights() const { return copies_.front(); }
  [[nodiscard]] Scalar* own_weights() { return copies_.front().data(); }
  [[nodiscard]] const Scalar* imbalance() const { return weights().last(width_).data(); }
  [[nodiscard]] Index chosen() const { return chosen_; }

  // How many visits to make before the next check of the gap, which costs about half a sweep.
  [[nodiscard]] Index budget() const {
    constexpr Index kLeast = 20'000;  // A small problem must not live in the Python loop.
    const bool one_may_do = swept_ == 0 && slack_ >= kLongestRun;
    return std::max(kLeast, order_.size() + (one_may_do ? 0 : 1));
  }

  template <class IsWanted>
  void choose(const IsWanted& is_wanted) {
    Index count = 0;
    for (Index row = 0; row < order_.size(); ++row) {
      order_[count] = row;
      count += is_wanted(row) ? 1 : 0;
    }
    chosen_ = count;
  }

  // Calls step(row, view) on each chosen row, and sums up the answers. A row with no answer
  // is no longer chosen. `states` has `stride` items for each row, which its step will read.
  template <class Rows, class State, class Step>
  Answers<Scalar> sweep(const Rows& x, const State* states, Index stride, RandomKey key,
                        const Step& step) {
    shuffle(key);
    const Team team = team_.limited_to(chosen_ / rows_between_merges_);
    const int parts = team.parts();
    const Index merges = parts == 1 ? 1 : chosen_ / (parts * rows_between_merges_);
    while (std::ssize(copies_) < parts) copies_.emplace_back(size_);
    std::vector<Progress> progress(parts);
    for (int part = 0; part < parts; ++part) {
      const Range mine = share(chosen_, part, parts);
      progress[part] = {mine.of(std::span<Index>(order_))};
      if (part > 0) std::ranges::copy(weights(), copies_[part].begin());
    }
    team.run_rounds(2 * merges, [&](Index round, int part) {
      if (round % 2 == 1) return merge(share(size_, part, parts), parts);
      Progress& mine = progress[part];
      Scalar* const weights = copies_[part].data();
      const DualView<Scalar> view{weights, weights + size_ - width_, 1, static_cast<Scalar>(parts)};
      walk(x, states, stride, share(std::ssize(mine.rows), round / 2, merges), view, mine, step);
    });
    swept_ = 1;
    chosen_ = 0;
    Answers<Scalar> answers;
    for (const Progress& each : progress) {
      for (const Index row : each.rows.first(each.kept)) order_[chosen_++] = row;
      answers += each.answers;
    }
    return answers;
  }

  void visit_state(StateVisitor& visitor, const std::string& prefix) {
    visitor.array(prefix + "weights", copies_.front());
    visitor.count(prefix + "swept", swept_, 0, 1);
  }

 private:
  static constexpr Index kLongestRun = 32;

  // One part's way through its share of the order.
  struct Progress {
    std::span<Index> rows;
    Index kept = 0;
    Answers<Scalar> answers{};
  };

  template <class Rows, class State, class Step>
  [[gnu::flatten]] void walk(const Rows& x, const State* states, Index stride, Range stretch,
                             DualView<Scalar> view, Progress& progress, const Step& step) const {
    constexpr Index kAhead = 4;
    auto [rows, kept, answers] = progress;
    const Index count = std::ssize(rows);
    const bool grows = swept_ == 0 && slack_ > 1;
    for (Index i = stretch.begin; i < stretch.end; ++i) {
      const Index far = rows[std::min(i + 3 * kAhead, count - 1)];
      __builtin_prefetch(states + far * stride);
      prefetch_row_start(x, far);
      prefetch_row(x, rows[std::min(i + kAhead, count - 1)], row_length_);
      if (grows) view.gain = static_cast<Scalar>(count) / static_cast<Scalar>(i + 1);
      if (const std::optional<Scalar> answer = step(rows[i], view)) {
        rows[kept++] = rows[i];
        answers += {*answer, *answer};
      }
    }
    progress = {rows, kept, answers};
  }

  void merge(Range range, int parts) {
    if (parts == 1) return;
    auto mean = view(copies_.front(), range);
    for (int part = 1; part < parts; ++part) mean += view(copies_[part], range);
    mean /= static_cast<Scalar>(parts);
    for (int part = 1; part < parts; ++part) view(copies_[part], range) = mean;
  }

  // In runs of neighbours, which memory delivers much faster than single rows.
  void shuffle(RandomKey key) {
    const Index run = std::clamp<Index>(std::min(slack_, chosen_ / 1024), 1, kLongestRun);
    for (Index i = chosen_ / run - 1; i > 0; --i) {
      Index* const last = &order_[i * run];
      Index* const other = &order_[key.below(i, i + 1) * run];
      if (other != last) std::swap_ranges(last, last + run, other);
    }
  }

  Team team_;
  Index width_;
  Index size_;
  Index slack_;                         // how many rows can step the same way before they overshoot
  Index row_length_;                    // on average
  Index rows_between_merges_;           // of each part
  std::vector<Buffer<Scalar>> copies_;  // Between sweeps, only the first counts.
  Buffer<Index> order_;
  Index chosen_ = 0;
  Index swept_ = 0;
};

}  // namespace hamsi::linear
