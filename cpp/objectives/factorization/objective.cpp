#include "objectives/factorization/objective.hpp"

#include <cmath>

#include "objectives/factorization/batch_gradient.hpp"
#include "objectives/factorization/kernels.hpp"
#include "objectives/factorization/preconditioner.hpp"
#include "objectives/factorization/rows.hpp"
#include "objectives/factorization/termwise.hpp"
#include "objectives/sweep.hpp"
#include "support/require.hpp"

namespace hamsi::factorization {
namespace {

Settings checked(const Settings& settings) {
  require(settings.rank >= 1 && settings.rank <= FactorizationObjective::kMaxRank,
          "the rank must be from 1 to 1024");
  require(Range{1, FactorizationObjective::kMaxSubsets + 1}.contains(
              settings.partitioning.subsets.value_or(1)),
          "there must be 1 to 1024 subsets");
  return settings;
}

Units units_for(const Counts& counts, const Settings& settings) {
  // Ratings that are all the same have no deviation to divide by.
  const double fallback = counts.mean != 0 ? std::abs(counts.mean) : 1;
  const double deviation = counts.deviation > 0 ? counts.deviation : fallback;
  return {settings.biases ? counts.mean : 0, settings.standardize ? deviation : 1,
          counts.mean_weight};
}

std::vector<float> penalties_by_row(const PenaltyRule& rule, const Counts& counts) {
  std::vector<float> penalties(counts.row_weights.size());
  std::ranges::transform(counts.row_weights, penalties.begin(), [&](double weight) {
    return static_cast<float>(rule.factors(weight) / counts.total_weight);
  });
  return penalties;
}

}  // namespace

FactorizationObjective::FactorizationObjective(const Ratings& ratings, const Settings& settings,
                                               const Team& team)
    : ratings_(ratings),
      settings_(checked(settings)),
      team_(team),
      counts_(count_ratings(ratings, team)),
      units_(units_for(counts_, settings)),
      layout_{ratings.user_count, ratings.item_count, settings.rank, settings.biases},
      tiles_(layout_.tiles(team.parts())),
      factor_penalties_(penalties_by_row(settings.penalty, counts_)),
      partition_(ratings, layout_, counts_, units_, settings.partitioning,
                 RandomKey(settings.seed).child(-1), team) {
  // Only ALS and mini-batches read the columns again, and processes can share neither.
  if (!team.peers().is_alone()) ratings_ = {};
}

FactorizationObjective::~FactorizationObjective() = default;

Footprint FactorizationObjective::footprint(Index ratings, Index rows, Index rank) {
  // A rating has an entry, a quarter of its quad's user, and about a byte of the fillers. The lists
  // of who rated what are made while those are still held.
  constexpr Index kBytesPerRating = sizeof(Entry) + sizeof(Code) / kQuad + 1 + sizeof(Code);
  return {bytes_of<float>(rows, padded_width(rank) + 1), bytes_of(ratings, kBytesPerRating)};
}

Evaluation FactorizationObjective::evaluate(Point x, Range subsets, RandomKey /*key*/,
                                            Vector gradient) {
  const double penalty = start_with_penalty(x, subsets, gradient);
  const float scale = 1 / static_cast<float>(terms());
  const double loss = loss_over(subsets, [&](Quads quads) {
    return gradient.empty() ? sum_squared_errors(layout_, quads, x.data())
                            : add_error_gradient(layout_, quads, x.data(), scale, gradient.data());
  });
  if (!gradient.empty()) {
    peers().sum(layout_.factors_of(layout_.item_rows()).of(gradient));
    if (layout_.biases) peers().sum(layout_.biases_of(layout_.item_rows()).of(gradient));
  }
  return {loss + penalty, loss};
}

Evaluation FactorizationObjective::descend_termwise(Vector x, Index subset, RandomKey /*key*/,
                                                    double step, bool precondition) {
  const Range subsets{subset, subset + 1};
  auto& steps = termwise_steps_[precondition ? 1 : 0];
  if (!steps) {
    steps =
        std::make_unique<TermwiseSteps>(layout_, counts_, units_, settings_.penalty, precondition);
  }
  const double share = 1 / static_cast<double>(partition_.subsets());
  sweep(*this, [&](Range tile) { steps->shrink(tile, step, share, x.data()); });
  const Descent descent = steps->descent(step);
  const double loss = loss_over(
      subsets, [&](Quads quads) { return descend_by_rating(layout_, quads, descent, x.data()); });
  // The penalty costs a sweep over x, so the last subset answers for all of it.
  const bool last = subsets.end == partition_.subsets();
  return {loss + (last ? start_with_penalty(x, {0, partition_.subsets()}, {}) : 0), loss};
}

Evaluation FactorizationObjective::evaluate_batch(Point x, std::span<const Index> terms,
                                                  RandomKey key, GradientSink sink) {
  require(peers().is_alone(), "several processes cannot share a batch of ratings");
  if (!batch_gradient_) {
    batch_gradient_ = std::make_unique<BatchGradient>(ratings_, layout_, counts_, units_,
                                                      settings_.penalty, team_);
  }
  if (std::ssize(terms) < ratings_.size()) return batch_gradient_->evaluate(x.data(), terms, sink);
  return batch_gradient_->evaluate_all(
      [&](Vector gradient) { return evaluate(x, {0, partition_.subsets()}, key, gradient); }, sink);
}

double FactorizationObjective::loss_over(Range subsets, FunctionRef<double(Quads)> kernel) const {
  const Range rounds = partition_.rounds_of(subsets);
  const double squares = team_.sum_rounds(rounds.size(), 0.0, [&](Index round, int part) {
    return partition_.sum_runs(subsets, rounds.begin + round, part, kernel);
  });
  return peers().total(squares) / (2 * static_cast<double>(terms()));
}

double FactorizationObjective::start_with_penalty(Point x, Range subsets, Vector gradient) const {
  const float share = static_cast<float>(subsets.size()) / static_cast<float>(partition_.subsets());
  return sweep_sum(*this, [&](Range tile) -> double {
    const float fraction = answers_for(tile) ? share : 0;
    float* const target = gradient.empty() ? nullptr : gradient.data() + tile.begin;
    if (!layout_.holds_biases(tile)) {
      const Range rows = layout_.rows_of(tile);
      return penalize_rows(layout_.width(), rows.of(std::span(factor_penalties_)), fraction,
                           x.data() + tile.begin, target);
    }
    const float strength =
        fraction * static_cast<float>(settings_.penalty.bias / counts_.total_weight);
    if (target != nullptr) view(gradient, tile) = strength * view(x, tile);
    return strength * view(x, tile).squaredNorm() / 2;
  });
}

// Users are this process's alone. The work on the items' sums is shared evenly.
bool FactorizationObjective::answers_for(Range tile) const {
  const Index row = layout_.rows_of(tile).begin;
  return row < layout_.users || peers().share_of(layout_.item_rows()).contains(row);
}

void FactorizationObjective::update_preconditioner(Point x) {
  if (!preconditioner_) {
    preconditioner_ = std::make_unique<Preconditioner>(layout_, counts_, settings_.penalty);
  }
  preconditioner_->update(x.data(), team_);
}

void FactorizationObjective::precondition(Range tile, const float* input, float* output) const {
  preconditioner_->apply(tile, input, output);
}

// The model is bilinear, so its curvature changes as a row moves. Ratings have deviation 1 and
// rows end with a length near 1, so the curvature is no guide beyond about half of that.
void FactorizationObjective::limit_step(Range tile, float* step) const {
  constexpr float kLongestMove = 0.5F;
  if (layout_.holds_biases(tile)) {
    auto moves = view(step, {0, tile.size()});
    moves = moves.cwiseMax(-kLongestMove).cwiseMin(kLongestMove);
  } else {
    limit_rows(layout_.width(), layout_.rows_of(tile).size(), kLongestMove, step);
  }
}

void FactorizationObjective::pack(Point x, Vector packed) const {
  team_.run_shares(layout_.rows(), [&](Range rows) {
    columns(packed.data() + rows.begin * layout_.rank, layout_.rank, rows.size()) =
        columns(x.data() + rows.begin * layout_.width(), layout_.width(), rows.size())
            .topRows(layout_.rank);
  });
  std::ranges::copy(x.last(layout_.bias_count()), packed.last(layout_.bias_count()).begin());
}

void FactorizationObjective::unpack(Point packed, Vector x) const {
  team_.run_shares(layout_.rows(), [&](Range rows) {
    auto padded = columns(x.data() + rows.begin * layout_.width(), layout_.width(), rows.size());
    padded.topRows(layout_.rank) =
        columns(packed.data() + rows.begin * layout_.rank, layout_.rank, rows.size());
    padded.bottomRows(layout_.width() - layout_.rank).setZero();
  });
  std::ranges::copy(packed.last(layout_.bias_count()), x.last(layout_.bias_count()).begin());
}

void FactorizationObjective::random_point(float deviation, Vector packed) const {
  const RandomKey key = RandomKey(settings_.seed).child(-2);
  // Without biases the factors must carry the mean, and from zero they would all race to do so.
  const double mean = (counts_.mean - units_.offset) / units_.scale;
  const auto centre =
      static_cast<float>(std::sqrt(std::abs(mean) / static_cast<double>(layout_.rank)));
  const float item_centre = mean < 0 ? -centre : centre;
  const Layout whole = whole_layout();
  const Index first_item = whole.users * whole.rank;
  team_.run_shares(whole.rows() * whole.rank, [&](Range mine) {
    for (Index i = mine.begin; i < mine.end; ++i) {
      packed[i] = (i < first_item ? centre : item_centre) + deviation * key.normal(i);
    }
  });
  std::ranges::fill(packed.last(whole.bias_count()), 0.0F);
}

}  // namespace hamsi::factorization
