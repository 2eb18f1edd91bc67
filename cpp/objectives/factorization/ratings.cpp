#include "objectives/factorization/ratings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "support/eigen_views.hpp"
#include "support/require.hpp"

namespace hamsi::factorization {
namespace {

// Moments are taken about one of the values, so that a large mean does not swamp the deviation.
struct Moments {
  double weight = 0;
  double first = 0;
  double second = 0;
  float lowest = std::numeric_limits<float>::max();
  float highest = std::numeric_limits<float>::lowest();

  void operator+=(const Moments& other) {
    weight += other.weight;
    first += other.first;
    second += other.second;
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }

  [[nodiscard]] Moments summed_over(const Peers& peers) const {
    std::array sums{weight, first, second};
    std::array<double, 2> ends{-lowest, highest};
    peers.sum(sums);
    peers.maximize(ends);
    return {sums[0], sums[1], sums[2], static_cast<float>(-ends[0]), static_cast<float>(ends[1])};
  }
};

Moments moments_of(const Ratings& ratings, Range rows, double origin) {
  constexpr Index kChunk = 1024;
  Moments total;
  Eigen::ArrayXd offsets(kChunk);
  Eigen::ArrayXd weights = Eigen::ArrayXd::Ones(kChunk);
  for_each_chunk(rows, kChunk, [&](Range chunk) {
    const auto values = view(ratings.values, chunk).array();
    auto offset = offsets.head(chunk.size());
    auto weight = weights.head(chunk.size());
    offset = values.cast<double>() - origin;
    if (ratings.weighted()) weight = view(ratings.weights, chunk).cast<double>();
    total += {weight.sum(), (weight * offset).sum(), (weight * offset.square()).sum(),
              values.minCoeff(), values.maxCoeff()};
  });
  return total;
}

// Sums weight(rating) by code. Each part has a table of its own, as long as there are enough
// ratings to pay for the tables.
template <class Total, class Weight>
void append_totals(std::span<const Code> codes, Index code_count, const Weight& weight,
                   const Team& team, std::vector<Total>& totals) {
  using Table = Eigen::Vector<Total, Eigen::Dynamic>;
  const Index size = std::ssize(codes);
  const Index tables = std::clamp<Index>(size / (code_count + 1), 1, team.parts());
  const Table sums =
      team.limited_to(tables).sum_shares(size, Table::Zero(code_count).eval(), [&](Range rows) {
        Table table = Table::Zero(code_count);
        for (Index row = rows.begin; row < rows.end; ++row) {
          require(Range{0, code_count}.contains(codes[row]), "a code is out of range");
          table[codes[row]] += weight(row);
        }
        return table;
      });
  totals.insert(totals.end(), sums.begin(), sums.end());
}

template <class Total, class Weight>
std::vector<Total> row_totals(const Ratings& ratings, const Weight& weight, const Team& team) {
  std::vector<Total> totals;
  append_totals(ratings.users, ratings.user_count, weight, team, totals);
  append_totals(ratings.items, ratings.item_count, weight, team, totals);
  return totals;
}

}  // namespace

Counts count_ratings(const Ratings& ratings, const Team& team) {
  Counts counts;
  counts.row_counts = row_totals<Index>(ratings, [](Index) { return 1; }, team);
  if (ratings.weighted()) {
    const auto weight = [&](Index row) { return ratings.weights[row]; };
    counts.row_weights = row_totals<double>(ratings, weight, team);
  } else {
    counts.row_weights.assign(counts.row_counts.begin(), counts.row_counts.end());
  }

  const Peers& peers = team.peers();
  peers.sum(std::span(counts.row_weights).last(ratings.item_count));
  counts.ratings = peers.total(ratings.size());
  counts.users = peers.total(ratings.user_count);
  require(counts.ratings > 0, "there are no ratings");

  double origin = ratings.size() > 0 ? ratings.values[0] : std::numeric_limits<float>::lowest();
  peers.maximize(std::span(&origin, 1));
  const auto moments_in = [&](Range rows) { return moments_of(ratings, rows, origin); };
  const Moments moments = team.sum_shares(ratings.size(), Moments{}, moments_in).summed_over(peers);
  require(moments.weight > 0, "every weight is zero");
  require(std::isfinite(moments.second), "a rating or a weight is not finite");
  const double shift = moments.first / moments.weight;
  counts.total_weight = moments.weight;
  counts.mean_weight = moments.weight / static_cast<double>(counts.ratings);
  counts.mean = origin + shift;
  counts.deviation = std::sqrt(std::max(0.0, moments.second / moments.weight - shift * shift));
  counts.lowest = moments.lowest;
  counts.highest = moments.highest;
  return counts;
}

}  // namespace hamsi::factorization
