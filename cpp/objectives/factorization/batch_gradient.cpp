#include "objectives/factorization/batch_gradient.hpp"

#include <algorithm>

#include "objectives/factorization/row_shape.hpp"

namespace hamsi::factorization {
namespace {

constexpr Index kRowsPerOwner = 64;  // neighbouring rows' biases share cache lines

}  // namespace

BatchGradient::BatchGradient(const Ratings& ratings, const Layout& layout, const Counts& counts,
                             Units units, const PenaltyRule& rule, const Team& team)
    : ratings_(ratings),
      layout_(layout),
      units_(units),
      team_(team),
      sums_(team.parts()),
      full_gradient_(layout.size()) {
  rows_.reserve(layout.rows());
  for (Index row = 0; row < layout.rows(); ++row) {
    const double weight = counts.row_weights[row];
    const double shares = static_cast<double>(counts.row_counts[row]) * counts.total_weight;
    rows_.push_back({static_cast<float>(rule.factors(weight) / shares),
                     static_cast<float>(rule.bias / shares),
                     static_cast<float>(weight / counts.total_weight), 1, 0});
  }
  for (Index term = 0; term < std::ssize(ratings.weights); ++term) {
    for (const Index row : {Index{ratings.users[term]}, layout.users + ratings.items[term]}) {
      rows_[row].heaviest = std::max(rows_[row].heaviest, units.weight(ratings.weights[term]));
    }
  }
}

Evaluation BatchGradient::evaluate(const float* x, std::span<const Index> terms, Sink sink) {
  visits_.resize(terms.size());
  // Threads pay only once each row is used often enough to make up for its trips between cores.
  const Team team = team_.limited_to(std::ssize(terms) / (4 * layout_.rows()));
  // No row may move until every part has read it, hence three rounds.
  return team.sum_rounds(3, Evaluation{}, [&](Index round, int part) {
    if (round == 0) return find_slopes(x, terms, share(std::ssize(terms), part, team.parts()));
    if (round == 1) sum_by_row(x, part, team.parts());
    if (round == 2) hand_over(sums_[part], sink);
    return Evaluation{};
  });
}

Evaluation BatchGradient::evaluate_all(FunctionRef<Evaluation(std::span<float>)> fill, Sink sink) {
  const Evaluation evaluation = fill(full_gradient_);
  const float* gradient = full_gradient_.data();
  team_.run_shares(layout_.rows(), [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      const float* bias = layout_.biases ? gradient + layout_.first_bias() + row : nullptr;
      hand_over(row, gradient + row * layout_.width(), bias, ratings_.size(), sink);
    }
  });
  return evaluation;
}

Evaluation BatchGradient::find_slopes(const float* x, std::span<const Index> terms, Range mine) {
  // Gathering first lets the cache misses of many ratings overlap.
  for (Index i = mine.begin; i < mine.end; ++i) {
    const Index term = terms[i];
    visits_[i] = {ratings_.users[term], layout_.users + ratings_.items[term],
                  -units_.value(ratings_.values[term])};
  }
  const float scale = 1 / static_cast<float>(ratings_.size());
  const float* biases = x + layout_.first_bias();
  return with_row_shape(layout_.width(), [&]<class Shape>(Shape shape) {
    double squares = 0;
    double penalty = 0;
    for (Index i = mine.begin; i < mine.end; ++i) {
      Visit& visit = visits_[i];
      const float* user_factors = x + visit.user_row * shape.width();
      const float* item_factors = x + visit.item_row * shape.width();
      const Row& user = rows_[visit.user_row];
      const Row& item = rows_[visit.item_row];
      float error = visit.slope + shape.dot(user_factors, item_factors);
      float norms = user.factor_penalty * shape.dot(user_factors, user_factors) +
                    item.factor_penalty * shape.dot(item_factors, item_factors);
      if (layout_.biases) {
        const float user_bias = biases[visit.user_row];
        const float item_bias = biases[visit.item_row];
        error += user_bias + item_bias;
        norms +=
            user.bias_penalty * user_bias * user_bias + item.bias_penalty * item_bias * item_bias;
      }
      const float weight = ratings_.weighted() ? units_.weight(ratings_.weights[terms[i]]) : 1;
      visit.slope = scale * weight * error;
      squares += visit.slope * error;
      penalty += norms;
    }
    return Evaluation{(squares + penalty) / 2, squares / 2};
  });
}

void BatchGradient::sum_by_row(const float* x, std::uint32_t part, std::uint32_t parts) {
  Sums& sums = sums_[part];
  const Index slots = std::min(2 * std::ssize(visits_), layout_.rows()) + 1;
  if (std::ssize(sums.rows) < slots) {
    sums = {std::vector<Index>(slots), Buffer<float>(slots * layout_.width()),
            std::vector<float>(slots)};
    std::ranges::fill(sums.factors, 0.0F);
  }
  const float* biases = layout_.biases ? x + layout_.first_bias() : nullptr;
  with_row_shape(layout_.width(), [&]<class Shape>(Shape shape) {
    const auto add = [&](Index row, Index other, float slope) {
      if (parts > 1 && static_cast<std::uint32_t>(row / kRowsPerOwner) % parts != part) return;
      // Whether a row is new to the batch is a coin toss, so this does without a branch.
      const auto fresh = static_cast<std::uint32_t>(rows_[row].slot == 0);
      sums.used += fresh;
      const Index slot = rows_[row].slot += fresh * sums.used;
      sums.rows[slot] = row;
      float* sum = sums.factors.data() + slot * shape.width();
      const float penalty = rows_[row].factor_penalty;
      for (Index lane = 0; lane < shape.width(); lane += Shape::kLanes) {
        simd::store(sum + lane, Shape::load(sum + lane) +
                                    slope * Shape::load(x + other * shape.width() + lane) +
                                    penalty * Shape::load(x + row * shape.width() + lane));
      }
      if (biases != nullptr) sums.biases[slot] += slope + rows_[row].bias_penalty * biases[row];
    };
    for (const Visit& visit : visits_) {
      add(visit.user_row, visit.item_row, visit.slope);
      add(visit.item_row, visit.user_row, visit.slope);
    }
  });
}

void BatchGradient::hand_over(Sums& sums, Sink sink) {
  const Index width = layout_.width();
  for (Index slot = 1; slot <= Index{sums.used}; ++slot) {
    const Index row = sums.rows[slot];
    rows_[row].slot = 0;
    hand_over(row, &sums.factors[slot * width], &sums.biases[slot], std::ssize(visits_), sink);
  }
  std::fill_n(sums.factors.begin(), (sums.used + 1) * width, 0.0F);
  std::fill_n(sums.biases.begin(), sums.used + 1, 0.0F);
  sums.used = 0;
}

// A batch's mean gradient gives each rating 1 / batch_size of the step that it would get alone. The
// gain gives that back, except to rows with so many ratings in a batch that they would overshoot.
inline void BatchGradient::hand_over(Index row, const float* factors, const float* bias,
                                     Index batch_size, Sink sink) const {
  constexpr float kSafeVisits = 10;
  const auto batch = static_cast<float>(batch_size);
  const float visits = rows_[row].heaviest + (batch - 1) * rows_[row].weight_share;
  const float stiffness = 1 + rows_[row].factor_penalty * static_cast<float>(ratings_.size());
  const float gain = batch * kSafeVisits / std::max(kSafeVisits, visits * stiffness);
  sink(layout_.factors_of({row, row + 1}), factors, gain);
  if (layout_.biases) sink(layout_.biases_of({row, row + 1}), bias, gain);
}

}  // namespace hamsi::factorization
