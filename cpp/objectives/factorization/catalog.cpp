#include "objectives/factorization/catalog.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>

#include "support/product.hpp"

namespace hamsi::factorization {
namespace {

using Vector = simd::Native<float>;

constexpr Index kPanel = 64;
constexpr Index kQueriesPerTile = 96;  // with one panel, they fit in the first-level cache
constexpr float kLowest = -std::numeric_limits<float>::infinity();
constexpr Index kOpening = 1024;  // the first items, whose scores are held
constexpr Index kQueriesPerOpening = 12;
constexpr Index kLanes = simd::kNativeLanes;

// A bar that at least `count` of the scores are above, and mostly few more; or else -infinity. The
// scores are dealt into groups, and it is the highest of their maxima that `count` others exceed.
float bar_for(std::span<const float> scores, Index count) {
  constexpr Index kMostGroups = 256;
  const Index groups = round_up(3 * count, kLanes);
  if (groups > std::min(kMostGroups, std::ssize(scores))) return kLowest;
  alignas(64) std::array<float, kMostGroups> maxima;
  for (Index group = 0; group < groups; group += kLanes) {
    Vector highest = kLowest + Vector{};
    for (Index at = group; at < std::ssize(scores); at += groups) {
      const auto next = simd::load<Vector>(&scores[at]);
      highest = next > highest ? next : highest;
    }
    simd::store(&maxima[group], highest);
  }
  Vector bars = kLowest + Vector{};
  for (Index group = 0; group < groups; group += kLanes) {
    const auto own = simd::load<Vector>(&maxima[group]);
    decltype(own > own) above{};
    for (Index other = 0; other < groups; ++other) above -= maxima[other] > own;  // true is -1
    bars = ((above >= static_cast<int>(count)) & (own > bars)) ? own : bars;
  }
  float bar = kLowest;
  for (Index lane = 0; lane < kLanes; ++lane) bar = std::max(bar, bars[lane]);
  return bar;
}

}  // namespace

// The best items so far for one tile of queries. Nearly every vector of scores is dismissed by one
// comparison with the query's worst kept score, while it is still in a register. Most items that
// would be kept only for a while come early, so the first bar is found from the opening's scores.
class Catalog::Search {
 public:
  Search(const Catalog& catalog, Index tile_size, Index length)
      : catalog_(catalog),
        length_(length),
        words_(ceil_div(catalog.code_count_, 64)),
        seen_(tile_size * words_),
        kept_(tile_size),
        opening_(std::min(kOpening, catalog.offsets_.size())),
        opening_scores_(std::min(tile_size, kQueriesPerOpening) * opening_) {}

  void run(Range tile, std::span<const float> queries, SeenItems seen, Results results) {
    mark(tile, seen, true);
    for_each_chunk(tile, kQueriesPerOpening,
                   [&](Range some) { open(some, some.begin - tile.begin, queries, seen); });
    score(tile, queries, {opening_, catalog_.size()},
          [this](Index query, Index position, Vector scores) { sift(query, position, scores); });
    for (Index query = 0; query < tile.size(); ++query) deliver(query, tile.begin + query, results);
    mark(tile, seen, false);
  }

 private:
  struct Candidate {
    float score;
    Code item;

    // Better comes first, so the front of a heap is the worst.
    bool operator<(const Candidate& other) const {
      return score != other.score ? score > other.score : item < other.item;
    }
  };

  // Calls take(query, position, scores) for each vector of scores. The queries count from 0.
  template <class Take>
  void score(Range rows, std::span<const float> queries, Range positions, const Take& take) const {
    const Index rank = catalog_.rank_;
    for (Index first = positions.begin; first < positions.end; first += kPanel) {
      const Product<Vector> product{{queries.data() + rows.begin * rank, rank, 1},
                                    {catalog_.panels_.data() + first * rank, kPanel},
                                    rows.size(),
                                    rank,
                                    kPanel};
      const float* offsets = catalog_.offsets_.data() + first;
      product.for_each_vector([=](Index query, Index column, Vector dots) {
        take(query, first + column, dots + simd::load<Vector>(offsets + column));
      });
    }
  }

  void open(Range rows, Index first_query, std::span<const float> queries, SeenItems seen) {
    score(rows, queries, {0, opening_},
          [held = opening_scores_.data(), width = opening_](Index row, Index position,
                                                            Vector scores) {
            simd::store(held + row * width + position, scores);
          });
    for (Index row = 0; row < rows.size(); ++row) {
      const std::span scores(opening_scores_.data() + row * opening_, opening_);
      for (const Code item : seen.of(rows.begin + row)) {
        if (Range{0, catalog_.code_count_}.contains(item) && catalog_.positions_[item] < opening_)
          scores[catalog_.positions_[item]] = kLowest;
      }
      bars_[first_query + row] = bar_for(scores, length_);
      for (Index position = 0; position < opening_; position += kLanes)
        sift(first_query + row, position, simd::load<Vector>(&scores[position]));
    }
  }

  void sift(Index query, Index position, Vector scores) {
    if (const unsigned lanes = simd::lanes_above(scores, bars_[query]); lanes != 0) [[unlikely]]
      offer(query, position, scores, lanes);
  }

  void mark(Range tile, SeenItems seen, bool on) {
    for (Index query = 0; query < tile.size(); ++query) {
      for (const Code item : seen.of(tile.begin + query)) {
        if (!Range{0, catalog_.code_count_}.contains(item)) continue;
        std::uint64_t& word = seen_[query * words_ + item / 64];
        word = on ? word | bit(item) : 0;
      }
    }
  }

  static std::uint64_t bit(Code item) {
    return std::uint64_t{1} << (static_cast<unsigned>(item) % 64);
  }

  [[gnu::noinline]] void offer(Index query, Index first, Vector scores, unsigned lanes) {
    std::vector<Candidate>& kept = kept_[query];
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      const Candidate candidate{scores[lane], catalog_.codes_[first + lane]};
      const bool seen = (seen_[query * words_ + candidate.item / 64] & bit(candidate.item)) != 0;
      if (seen || candidate.score <= bars_[query]) continue;
      if (std::ssize(kept) == length_) {
        std::ranges::pop_heap(kept, std::less{});
        kept.pop_back();
      }
      kept.push_back(candidate);
      std::ranges::push_heap(kept, std::less{});
      if (std::ssize(kept) == length_) bars_[query] = kept.front().score;
    }
  }

  void deliver(Index query, Index row, Results results) {
    std::vector<Candidate>& kept = kept_[query];
    std::ranges::sort_heap(kept, std::less{});
    results.counts[row] = std::ssize(kept);
    kept.resize(length_);
    for (Index place = 0; place < length_; ++place) {
      results.items[row * length_ + place] = kept[place].item;
      results.scores[row * length_ + place] = kept[place].score;
    }
    kept.clear();
  }

  const Catalog& catalog_;
  Index length_;
  Index words_;
  std::vector<std::uint64_t> seen_;  // a bit for each query and item code
  std::vector<std::vector<Candidate>> kept_;
  std::array<float, kQueriesPerTile> bars_{};
  Index opening_;
  Buffer<float> opening_scores_;
};

Catalog::Catalog(std::span<const float> factors, Index rank, std::span<const float> offsets,
                 std::span<const Code> codes)
    : rank_(rank),
      code_count_(std::ssize(offsets)),
      codes_(codes.begin(), codes.end()),
      positions_(code_count_, std::numeric_limits<Code>::max()),
      offsets_(round_up(size(), kPanel)),
      panels_(offsets_.size() * rank) {
  for (const Code code : codes_) {
    require(Range{0, code_count_}.contains(code), "an item's code is out of range");
    require(std::isfinite(offsets[code]), "an item's offset is not finite");
  }
  std::ranges::stable_sort(codes_, std::greater{}, [&](Code code) { return offsets[code]; });
  // The lanes that fill the last panel score -infinity or NaN, and neither passes any bar.
  std::ranges::fill(offsets_, kLowest);
  std::ranges::fill(panels_, 0.0F);
  for (Index position = 0; position < size(); ++position) {
    const Index code = codes_[position];
    positions_[code] = static_cast<Code>(position);
    offsets_[position] = offsets[code];
    float* column = &panels_[position / kPanel * kPanel * rank + position % kPanel];
    for (Index k = 0; k < rank; ++k) column[k * kPanel] = factors[code * rank + k];
  }
}

void Catalog::find_best(std::span<const float> queries, SeenItems seen, Results results,
                        const Team& team) const {
  constexpr Index kMinQueriesPerPart = 6;
  const Index count = std::ssize(results.counts);
  team.limited_to(count / kMinQueriesPerPart).run_shares(count, [&](Range mine) {
    Search search(*this, std::min(mine.size(), kQueriesPerTile), results.length);
    for_each_chunk(mine, kQueriesPerTile,
                   [&](Range tile) { search.run(tile, queries, seen, results); });
  });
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
