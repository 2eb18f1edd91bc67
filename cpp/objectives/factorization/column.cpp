#include "objectives/factorization/column.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace hamsi::factorization {
namespace {

// Sorts one part's ratings by user with a counting sort, and partitions them into subsets. Every
// builder reads all the keys, and so needs no other builder's help.
class ColumnBuilder {
 public:
  ColumnBuilder(const Ratings& ratings, Selection selection, Index subsets)
      : ratings_(ratings), selection_(selection), subsets_(subsets), cursors_(ratings.user_count) {}

  Column build(const std::vector<Range>& user_ranges, Units units, RandomKey key) && {
    count_by_user();
    lay_out(user_ranges);
    scatter(units);
    for (Index block = 0; block < std::ssize(user_ranges); ++block) {
      fill_gaps(user_ranges[block], column_.blocks[block]);
      for_each_chunk(column_.blocks[block], page_size(subsets_),
                     [&](Range page) { interleave(page, key.child(page.begin)); });
    }
    return std::move(column_);
  }

 private:
  static constexpr Index kChunk = 512;

  // Calls body(rows) with this column's rows, a chunk at a time. Picking them without a branch
  // matters: on shuffled ratings, that branch is a coin toss.
  template <class Body>
  void for_each_selection(const Body& body) const {
    std::array<Index, kChunk> selected{};
    const Code* keys = selection_.keys;
    const Range mine = selection_.range;
    for_each_chunk({0, ratings_.size()}, kChunk, [&](Range chunk) {
      std::size_t count = 0;
      for (Index row = chunk.begin; row < chunk.end; ++row) {
        selected[count] = row;
        count += mine.contains(keys[row]) ? 1 : 0;
      }
      body(std::span<const Index>(selected.data(), count));
    });
  }

  void count_by_user() {
    std::ranges::fill(cursors_, 0);
    const Range mine = selection_.range;
    const Code* users = ratings_.users.data();
    const Code* keys = selection_.keys;
    const Index size = ratings_.size();
    for (Index row = 0; row < size; ++row) cursors_[users[row]] += mine.contains(keys[row]) ? 1 : 0;
  }

  // Turns each user's count into the position of their first entry.
  void lay_out(const std::vector<Range>& user_ranges) {
    Index quads = 0;
    for (const Range users : user_ranges) {
      const Index first = quads;
      for (Index user = users.begin; user < users.end; ++user) {
        quads += ceil_div(std::exchange(cursors_[user], quads * kQuad), kQuad);
      }
      quads = round_up(quads, subsets_);
      column_.blocks.push_back({first, quads});
    }
    column_.allocate(quads, ratings_.weighted());
  }

  // Finds a whole chunk's positions first, so that its cache misses overlap.
  void scatter(Units units) {
    std::array<Index, kChunk> positions{};
    for_each_selection([&](std::span<const Index> rows) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        positions[i] = cursors_[ratings_.users[rows[i]]]++;
        __builtin_prefetch(&column_.entries[positions[i]], 1, 2);
      }
      for (std::size_t i = 0; i < rows.size(); ++i) {
        column_.entries[positions[i]] = {ratings_.items[rows[i]],
                                         units.value(ratings_.values[rows[i]])};
      }
      if (!ratings_.weighted()) return;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        column_.weights[positions[i]] = units.weight(ratings_.weights[rows[i]]);
      }
    });
  }

  // Names each quad's user, and fills the entries that no rating took. A filler repeats the item
  // before it, so it stays within the block and costs no cache miss.
  void fill_gaps(Range users, Range block) {
    Index quad = block.begin;
    const auto close_run = [&](Index user, Index entries_end, Index quads_end) {
      for (Index entry = entries_end; entry < quads_end * kQuad; ++entry) {
        column_.entries[entry] = {column_.entries[entry - 1].item, kNoRating};
        if (ratings_.weighted()) column_.weights[entry] = 0;
      }
      for (; quad < quads_end; ++quad) column_.users[quad] = static_cast<Code>(user);
    };
    for (Index user = users.begin; user < users.end; ++user) {
      close_run(user, cursors_[user], ceil_div(cursors_[user], kQuad));
    }
    close_run(users.end - 1, quad * kQuad, block.end);
  }

  void interleave(Range page, RandomKey key) {
    if (subsets_ == 1) return;
    interleave_records<1>(column_.users.data(), page, key);
    interleave_records<kQuad>(column_.entries.data(), page, key);
    if (ratings_.weighted()) interleave_records<kQuad>(column_.weights.data(), page, key);
  }

  // Each round starts at a random subset. Otherwise, if all users rated the same items
  // in the same order, an item could fall to one subset every time.
  template <Index kLength, class T>
  void interleave_records(T* data, Range page, RandomKey key) const {
    using Record = std::array<T, kLength>;
    auto* const records = reinterpret_cast<Record*>(data) + page.begin;
    const std::vector<Record> by_user(records, records + page.size());
    const Index subsets = subsets_;
    const Index rounds = page.size() / subsets;
    for (Index round = 0; round < rounds; ++round) {
      Index subset = key.below(round, subsets);
      for (Index i = 0; i < subsets; ++i) {
        records[subset * rounds + round] = by_user[round * subsets + i];
        subset = subset + 1 == subsets ? 0 : subset + 1;
      }
    }
  }

  const Ratings& ratings_;
  Selection selection_;
  Index subsets_;
  Buffer<Index> cursors_;  // one for each user
  Column column_;
};

}  // namespace

Column build_column(const Ratings& ratings, Units units, Selection selection,
                    const std::vector<Range>& user_ranges, Index subsets, RandomKey key) {
  return ColumnBuilder(ratings, selection, subsets).build(user_ranges, units, key);
}

}  // namespace hamsi::factorization
