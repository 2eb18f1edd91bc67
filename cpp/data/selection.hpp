#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "data/top_n.hpp"
#include "support/buffer.hpp"
#include "support/simd.hpp"

namespace hamsi {

// The order in which items are scored. Of equal scores, the earlier item is kept.
struct ItemOrder {
  std::span<const Code> codes;      // by position
  std::span<const Code> positions;  // by code; past the end for an item that has none
  Index padded_size;                // whole vectors, whose spare lanes score -infinity or NaN
};

// The core's one top-n search, which holds the best items so far for a tile of queries.
//
// Nearly every vector of scores is dismissed by one comparison with the query's threshold, its
// worst kept score, while it is still in a register. Most items that would be kept only for a while
// come early, so the first threshold is estimated from the scores of a prefix of the items.
class TopSelection {
 public:
  using Vector = simd::Native<float>;
  static constexpr float kLowest = -std::numeric_limits<float>::infinity();
  static constexpr Index kPrefix = 1024;

  // Fills `results`. score(rows, positions, take) must call take(query, position, scores) for each
  // vector of scores, in order of position for each query, and count the queries from `rows.begin`.
  // The positions are those of the prefix, or all the rest.
  template <class Score>
  static void select(ItemOrder order, const Score& score, ItemLists seen, TopLists results,
                     const Team& team) {
    constexpr Index kMinQueriesPerPart = 6;
    const Index count = std::ssize(results.counts);
    team.limited_to(count / kMinQueriesPerPart).run_shares(count, [&](Range mine) {
      TopSelection selection(order, seen, results, std::min(mine.size(), kQueriesPerTile));
      for_each_chunk(mine, kQueriesPerTile, [&](Range tile) { selection.run(tile, score); });
    });
  }

 private:
  // With a panel of a catalog's items, a tile's queries fit in the first-level cache.
  static constexpr Index kQueriesPerTile = 96;
  static constexpr Index kQueriesPerPrefix = 12;  // whose prefixes are held at a time

  struct Candidate {
    float score;
    Code item;

    // Better comes first, so the front of a heap is the worst.
    bool operator<(const Candidate& other) const {
      return score != other.score ? score > other.score : item < other.item;
    }
  };

  TopSelection(ItemOrder order, ItemLists seen, TopLists results, Index tile_size);

  template <class Score>
  void run(Range tile, const Score& score) {
    mark_seen(tile, true);
    for_each_chunk(tile, kQueriesPerPrefix, [&](Range rows) {
      score(rows, Range{0, prefix_},
            [held = prefix_scores_.data(), width = prefix_](Index row, Index position,
                                                            Vector scores) {
              simd::store(held + row * width + position, scores);
            });
      filter_prefixes(rows, rows.begin - tile.begin);
    });
    score(tile, Range{prefix_, order_.padded_size},
          [this](Index query, Index position, Vector scores) { filter(query, position, scores); });
    for (Index query = 0; query < tile.size(); ++query) write_list(query, tile.begin + query);
    mark_seen(tile, false);
  }

  void filter(Index query, Index position, Vector scores) {
    const unsigned lanes = simd::lanes_above(scores, thresholds_[query]);
    if (lanes != 0) [[unlikely]]
      insert(query, position, scores, lanes);
  }

  void mark_seen(Range tile, bool on);
  // Sets the first thresholds of these rows from their held scores, and filters those scores.
  void filter_prefixes(Range rows, Index first_query);
  [[gnu::noinline]] void insert(Index query, Index first, Vector scores, unsigned lanes);
  void write_list(Index query, Index row);

  ItemOrder order_;
  ItemLists seen_;
  TopLists results_;
  Range known_codes_;
  Index words_;
  std::vector<std::uint64_t> seen_bits_;  // a bit for each query and item code
  std::vector<std::vector<Candidate>> heaps_;
  std::array<float, kQueriesPerTile> thresholds_{};
  Index prefix_;
  Buffer<float> prefix_scores_;
};

}  // namespace hamsi
