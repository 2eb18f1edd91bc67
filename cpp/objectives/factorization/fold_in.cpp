#include "objectives/factorization/fold_in.hpp"

#include <cmath>
#include <vector>

#include "data/groups.hpp"
#include "objectives/factorization/layout.hpp"
#include "objectives/factorization/row_solve.hpp"
#include "support/eigen_views.hpp"

namespace hamsi::factorization {
namespace {

// One row's problem, copied into the padded and standardized form that the row solver reads.
class RowProblem {
 public:
  RowProblem(const Model& model, const FoldInRule& rule)
      : model_(model),
        rule_(rule),
        width_(padded_width(model.rank)),
        root_scale_(static_cast<float>(std::sqrt(rule.scale))),
        solver_(width_, rule.penalty.for_weights_over(rule.mean_weight)),
        row_(width_) {}

  void add(Code item, float rating, float weight) {
    require(Range{0, model_.items.count}.contains(item), "an item's code is out of range");
    const auto position = static_cast<Code>(entries_.size());
    const double target = rating - model_.mean - model_.items.biases[item];
    entries_.push_back({position, static_cast<float>(target / rule_.scale)});
    weights_.push_back(static_cast<float>(weight / rule_.mean_weight));
    traits_.resize(traits_.size() + width_);
    view(traits_.data() + position * width_, {0, model_.rank}) =
        view(model_.items.factors + item * model_.rank, {0, model_.rank}) / root_scale_;
  }

  // Solves for the ratings added so far, and forgets them.
  void solve(float* factors, float& bias) {
    const Range rank{0, model_.rank};
    view(row_, rank) = view(factors, rank) / root_scale_;
    auto standard_bias = static_cast<float>(bias / rule_.scale);
    const std::vector<float> zeros(entries_.size());  // the targets already allow for the biases
    solver_.solve({traits_.data(), rule_.biases ? zeros.data() : nullptr},
                  {entries_, weights_.data()}, 2 * (model_.rank + 1), row_.data(),
                  rule_.biases ? &standard_bias : nullptr);
    view(factors, rank) = view(row_, rank) * root_scale_;
    bias = static_cast<float>(standard_bias * rule_.scale);
    entries_.clear();
    weights_.clear();
    traits_.clear();
  }

 private:
  const Model& model_;
  const FoldInRule& rule_;
  Index width_;
  float root_scale_;
  RowSolver solver_;
  std::vector<float> row_;
  std::vector<Entry> entries_;
  std::vector<float> weights_;
  std::vector<float> traits_;
};

}  // namespace

void fold_in(const Model& model, const FoldInRule& rule, const Ratings& ratings, ItemLists earlier,
             std::span<float> factors, std::span<float> biases, const Team& team) {
  constexpr Index kMinRowsPerPart = 8;
  std::vector<Index> grouped(ratings.size());
  const std::vector<Index> starts = group_by_key(ratings.users, ratings.user_count, team,
                                                 [&](Index row, Index at) { grouped[at] = row; });
  const Team workers = team.limited_to(ratings.user_count / kMinRowsPerPart);
  workers.run_shares(ratings.user_count, [&](Range rows) {
    RowProblem problem(model, rule);
    for (Index row = rows.begin; row < rows.end; ++row) {
      if (starts[row] == starts[row + 1]) continue;
      for (const Code item : earlier.of(row)) {
        problem.add(item, kNoRating, static_cast<float>(rule.mean_weight));
      }
      for (const Index rating : Range{starts[row], starts[row + 1]}.of(std::span(grouped))) {
        problem.add(ratings.items[rating], ratings.values[rating],
                    ratings.weighted() ? ratings.weights[rating] : 1);
      }
      problem.solve(factors.data() + row * model.rank, biases[row]);
    }
  });
}

}  // namespace hamsi::factorization
