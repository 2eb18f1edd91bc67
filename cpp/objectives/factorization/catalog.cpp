#include "objectives/factorization/catalog.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "data/selection.hpp"
#include "support/product.hpp"

namespace hamsi::factorization {
namespace {

constexpr Index kPanel = 64;
static_assert(TopSelection::kPrefix % kPanel == 0, "items are scored in whole panels");

}  // namespace

Catalog::Catalog(std::span<const float> factors, Index rank, std::span<const float> offsets,
                 std::span<const Code> codes)
    : rank_(rank),
      codes_(codes.begin(), codes.end()),
      positions_(std::ssize(offsets), std::numeric_limits<Code>::max()),
      offsets_(round_up(size(), kPanel)),
      panels_(offsets_.size() * rank) {
  for (const Code code : codes_) {
    require(Range{0, std::ssize(offsets)}.contains(code), "an item's code is out of range");
    require(std::isfinite(offsets[code]), "an item's offset is not finite");
  }
  std::ranges::stable_sort(codes_, std::greater{}, [&](Code code) { return offsets[code]; });
  // The lanes that fill the last panel score -infinity or NaN, and neither passes any threshold.
  std::ranges::fill(offsets_, TopSelection::kLowest);
  std::ranges::fill(panels_, 0.0F);
  for (Index position = 0; position < size(); ++position) {
    const Index code = codes_[position];
    positions_[code] = static_cast<Code>(position);
    offsets_[position] = offsets[code];
    float* column = &panels_[position / kPanel * kPanel * rank + position % kPanel];
    for (Index k = 0; k < rank; ++k) column[k * kPanel] = factors[code * rank + k];
  }
}

template <class Take>
void Catalog::score_panel(const float* queries, Index count, Index first, const Take& take) const {
  using Vector = TopSelection::Vector;
  const Product<Vector> product{
      {queries, rank_, 1}, {panels_.data() + first * rank_, kPanel}, count, rank_, kPanel};
  const float* offsets = offsets_.data() + first;
  product.for_each_vector([=](Index query, Index column, Vector dots) {
    take(query, first + column, dots + simd::load<Vector>(offsets + column));
  });
}

void Catalog::find_best(std::span<const float> queries, ItemLists seen, TopLists results,
                        const Team& team) const {
  const auto score = [&](Range rows, Range positions, const auto& take) {
    for (Index first = positions.begin; first < positions.end; first += kPanel)
      score_panel(queries.data() + rows.begin * rank_, rows.size(), first, take);
  };
  TopSelection::select({codes_, positions_, offsets_.size()}, score, seen, results, team);
}

// In double, since the squares of factors that a penalty has shrunk may be too small for a float.
void find_directions(std::span<const float> rows, Index rank, std::span<float> directions) {
  Eigen::VectorXd wide(rank);
  for_each_chunk({0, std::ssize(rows)}, rank, [&](Range row) {
    std::ranges::copy(row.of(rows), wide.data());
    const double length = wide.norm();
    const double scale = length > 0 ? 1 / length : 0;
    for (Index k = 0; k < rank; ++k)
      directions[row.begin + k] = static_cast<float>(scale * wide[k]);
  });
}

}  // namespace hamsi::factorization
