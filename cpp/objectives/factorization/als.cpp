#include "objectives/factorization/als.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "data/groups.hpp"
#include "objectives/factorization/row_solve.hpp"
#include "objectives/sweep.hpp"

namespace hamsi::factorization {
namespace {

// The ratings of each user, or of each item.
struct GroupedRatings {
  GroupedRatings(const FactorizationObjective& objective, std::span<const Code> own,
                 Index own_count, std::span<const Code> other)
      : entries(std::ssize(own)), weights(std::ssize(objective.ratings().weights)) {
    const Ratings& ratings = objective.ratings();
    const Units units = objective.units();
    starts = group_by_key(own, own_count, objective.team(), [&](Index row, Index position) {
      entries[position] = {other[row], units.value(ratings.values[row])};
      if (ratings.weighted()) weights[position] = units.weight(ratings.weights[row]);
    });
  }

  [[nodiscard]] RowRatings of(Index row) const {
    return {Range{starts[row], starts[row + 1]}.of(std::span<const Entry>(entries)),
            weights.size() > 0 ? weights.data() + starts[row] : nullptr};
  }

  // The rows whose first rating lies in the given range.
  [[nodiscard]] Range rows_starting_in(Range positions) const {
    const auto first_from = [&](Index position) {
      return std::ranges::lower_bound(starts, position) - starts.begin();
    };
    return {first_from(positions.begin), first_from(positions.end)};
  }

  Buffer<Entry> entries;
  Buffer<float> weights;
  std::vector<Index> starts;
};

class Als final : public Solver<float> {
 public:
  Als(FactorizationObjective& objective, std::span<const float> start, const AlsSettings& settings)
      : Solver<float>(objective, start),
        layout_(objective.layout()),
        rule_(objective.penalty().for_weights_over(objective.units().mean_weight)),
        steps_(settings.steps),
        by_user_(objective, objective.ratings().users, layout_.users, objective.ratings().items),
        by_item_(objective, objective.ratings().items, layout_.items, objective.ratings().users),
        epoch_start_(objective.size()) {}

  Epoch advance(StopHook should_stop) override {
    copy_vector(objective_, x_.data(), epoch_start_.data());
    const bool finished =
        improve(layout_.user_rows(), by_user_, layout_.item_rows(), should_stop) &&
        improve(layout_.item_rows(), by_item_, layout_.user_rows(), should_stop);
    // Each side reads the ratings once for its gradient and once for each step.
    const double passes = 2 * static_cast<double>(steps_ + 1);
    EpochStatus status = EpochStatus::kCutShort;
    if (finished) {
      const Evaluation evaluation =
          objective_.evaluate(x_, {0, objective_.subsets()}, RandomKey(), {});
      if (evaluation.value < lowest_value_) {
        lowest_value_ = evaluation.value;
        return {.status = EpochStatus::kDescending,
                .evaluation = evaluation,
                .passes = passes,
                .is_exact = true};
      }
      status = std::isfinite(evaluation.value) ? EpochStatus::kStationary : EpochStatus::kDiverged;
    }
    std::swap(x_, epoch_start_);
    return {status, {}, passes};
  }

  void visit_state(StateVisitor& visitor) override {
    Solver<float>::visit_state(visitor);
    visitor.number("lowest_value", lowest_value_);
  }

 private:
  static constexpr Index kRatingsBetweenPolls = 1'000'000;

  bool improve(Range side, const GroupedRatings& ratings, Range fixed_side, StopHook should_stop) {
    const Team& team = objective_.team();
    const FixedSide fixed{factors_at(fixed_side.begin), bias_at(fixed_side.begin)};
    const Index total = ratings.entries.size();
    for (Index first = 0; first < total; first += kRatingsBetweenPolls) {
      if (should_stop()) return false;
      const Range positions{first, std::min(first + kRatingsBetweenPolls, total)};
      team.run([&](int part) {
        RowSolver solver(layout_.width(), rule_);
        const Range rows = ratings.rows_starting_in(positions.share(part, team.parts()));
        for (Index row = rows.begin; row < rows.end; ++row) {
          solver.solve(fixed, ratings.of(row), steps_, factors_at(side.begin + row),
                       bias_at(side.begin + row));
        }
      });
    }
    return true;
  }

  float* factors_at(Index row) { return x_.data() + row * layout_.width(); }
  float* bias_at(Index row) { return layout_.biases ? &x_[layout_.first_bias() + row] : nullptr; }

  Layout layout_;
  PenaltyRule rule_;
  Index steps_;
  GroupedRatings by_user_;
  GroupedRatings by_item_;
  Buffer<float> epoch_start_;
  double lowest_value_ = std::numeric_limits<double>::infinity();
};

}  // namespace

std::unique_ptr<Solver<float>> start_als(Objective<float>& objective, std::span<const float> start,
                                         const AlsSettings& settings) {
  auto* factorization = dynamic_cast<FactorizationObjective*>(&objective);
  require(factorization != nullptr, "the objective is not a factorization");
  require(objective.peers().is_alone(), "several processes cannot share ALS");
  require(Range{1, 1LL << 31}.contains(settings.steps), "ALS takes 1 to 2^31 - 1 steps");
  return std::make_unique<Als>(*factorization, start, settings);
}

}  // namespace hamsi::factorization
