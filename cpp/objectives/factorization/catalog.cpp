#include "objectives/factorization/catalog.hpp"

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

}  // namespace

// The best items so far for one tile of queries. Nearly every vector of scores is dismissed by one
// comparison with the query's worst kept score, while it is still in a register.
class Catalog::Search {
 public:
  Search(const Catalog& catalog, Index tile_size, Index length)
      : catalog_(catalog),
        length_(length),
        words_(ceil_div(catalog.code_count_, 64)),
        seen_(tile_size * words_),
        kept_(tile_size) {}

  void run(Range tile, std::span<const float> queries, SeenItems seen, Results results) {
    mark(tile, seen, true);
    bars_.fill(kLowest);
    const Index rank = catalog_.rank_;
    for (Index first = 0; first < catalog_.size(); first += kPanel) {
      const Product<Vector> product{{queries.data() + tile.begin * rank, rank, 1},
                                    {catalog_.panels_.data() + first * rank, kPanel},
                                    tile.size(),
                                    rank,
                                    kPanel};
      const float* offsets = catalog_.offsets_.data() + first;
      product.for_each_vector([&, offsets](Index query, Index column, Vector dots) {
        const Vector scores = dots + simd::load<Vector>(offsets + column);
        if (const unsigned lanes = simd::lanes_above(scores, bars_[query]); lanes != 0)
            [[unlikely]] {
          offer(query, first + column, scores, lanes);
        }
      });
    }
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
};

Catalog::Catalog(std::span<const float> factors, Index rank, std::span<const float> offsets,
                 std::span<const Code> codes)
    : rank_(rank),
      code_count_(std::ssize(offsets)),
      codes_(codes.begin(), codes.end()),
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

}  // namespace hamsi::factorization
