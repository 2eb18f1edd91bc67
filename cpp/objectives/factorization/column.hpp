#pragma once

#include <vector>

#include "objectives/factorization/quads.hpp"
#include "objectives/factorization/ratings.hpp"
#include "support/buffer.hpp"
#include "support/random.hpp"

namespace hamsi::factorization {

// The quads that one part works on, in blocks.
//
// A block's quads may be interleaved over several subsets, so that each has its share of every
// user. They are stored in pages of a few hundred users, each ordered by subset: any range of
// subsets is then one run of each page, and merged subsets still read a user's row from memory only
// once.
struct Column {
  Buffer<Code> users;
  Buffer<Entry> entries;
  Buffer<float> weights;
  std::vector<Range> blocks;

  void allocate(Index quads, bool weighted) {
    users = Buffer<Code>(quads);
    entries = Buffer<Entry>(quads * kQuad);
    if (weighted) weights = Buffer<float>(quads * kQuad);
  }

  [[nodiscard]] Quads run(Range quads) const {
    return {users.data() + quads.begin, entries.data() + quads.begin * kQuad,
            weights.size() > 0 ? weights.data() + quads.begin * kQuad : nullptr, quads.size()};
  }
};

inline Index page_size(Index subsets) { return round_up(8192, subsets); }

// The ratings whose key, a user's or an item's code, lies in the range.
struct Selection {
  const Code* keys;
  Range range;
};

// A column of the selected ratings, with a block for each range of users.
Column build_column(const Ratings& ratings, Units units, Selection selection,
                    const std::vector<Range>& user_ranges, Index subsets, RandomKey key);

}  // namespace hamsi::factorization
