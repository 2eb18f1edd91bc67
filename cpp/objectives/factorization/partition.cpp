#include "objectives/factorization/partition.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

namespace hamsi::factorization {
namespace {

constexpr Index kQuadsPerPage = 8192;

// Cuts the rows into `parts` ranges whose counts are as equal as whole rows allow.
std::vector<Range> balanced_ranges(std::span<const Index> counts, int parts) {
  const Index total = std::reduce(counts.begin(), counts.end());
  std::vector<Range> ranges;
  Index row = 0;
  Index taken = 0;
  for (int part = 0; part < parts; ++part) {
    const Index begin = row;
    const Index goal = share(total, part, parts).end;
    while (row < std::ssize(counts) && taken + counts[row] / 2 <= goal) taken += counts[row++];
    ranges.push_back({begin, row});
  }
  return ranges;
}

// Moves the cuts to where the items' biases cross a cache line. With few items, as in a survey,
// two parts that wrote to one line would run three times slower.
void align_cuts(std::vector<Range>& ranges, const Layout& layout) {
  constexpr Index kLine = 16;
  if (!layout.biases || layout.items < 2 * kLine * std::ssize(ranges)) return;
  const Index first = layout.biases_of(layout.item_rows()).begin;
  for (std::size_t part = 1; part < ranges.size(); ++part) {
    const Index nearest = (first + ranges[part].begin + kLine / 2) / kLine * kLine - first;
    ranges[part - 1].end = ranges[part].begin = std::clamp<Index>(nearest, 0, layout.items);
  }
}

}  // namespace

// Sorts one range of items' ratings by user with a counting sort, and deals them into subsets.
// Every builder reads all the item codes, and so needs no other builder's help.
class Partition::ColumnBuilder {
 public:
  ColumnBuilder(const Partition& partition, const Ratings& ratings, Range items)
      : partition_(partition), ratings_(ratings), items_(items), cursors_(ratings.user_count) {}

  Column build(const std::vector<Range>& user_ranges, Units units, RandomKey key) && {
    count_by_user();
    lay_out(user_ranges);
    scatter(units);
    for (Index block = 0; block < std::ssize(user_ranges); ++block) {
      fill_gaps(user_ranges[block], column_.blocks[block]);
      for_each_chunk(column_.blocks[block], partition_.page_size_,
                     [&](Range page) { deal(page, key.child(page.begin)); });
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
    const Code* items = ratings_.items.data();
    const Range mine = items_;
    for_each_chunk({0, ratings_.size()}, kChunk, [&](Range chunk) {
      std::size_t count = 0;
      for (Index row = chunk.begin; row < chunk.end; ++row) {
        selected[count] = row;
        count += mine.contains(items[row]) ? 1 : 0;
      }
      body(std::span<const Index>(selected.data(), count));
    });
  }

  void count_by_user() {
    std::ranges::fill(cursors_, 0);
    const Range mine = items_;
    const Code* users = ratings_.users.data();
    const Code* items = ratings_.items.data();
    const Index size = ratings_.size();
    for (Index row = 0; row < size; ++row)
      cursors_[users[row]] += mine.contains(items[row]) ? 1 : 0;
  }

  // Turns each user's count into the position of their first entry.
  void lay_out(const std::vector<Range>& user_ranges) {
    Index quads = 0;
    for (const Range users : user_ranges) {
      const Index first = quads;
      for (Index user = users.begin; user < users.end; ++user) {
        quads += ceil_div(std::exchange(cursors_[user], quads * kQuad), kQuad);
      }
      quads = round_up(quads, partition_.subsets_);
      column_.blocks.push_back({first, quads});
    }
    column_.users = Buffer<Code>(quads);
    column_.entries = Buffer<Entry>(quads * kQuad);
    if (ratings_.weighted()) column_.weights = Buffer<float>(quads * kQuad);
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

  void deal(Range page, RandomKey key) {
    if (partition_.subsets_ == 1) return;
    deal_records<1>(column_.users.data(), page, key);
    deal_records<kQuad>(column_.entries.data(), page, key);
    if (ratings_.weighted()) deal_records<kQuad>(column_.weights.data(), page, key);
  }

  // Each round of the deal starts at a random subset. Otherwise, if all users rated the same items
  // in the same order, an item could fall to one subset every time.
  template <Index kLength, class T>
  void deal_records(T* data, Range page, RandomKey key) const {
    using Record = std::array<T, kLength>;
    auto* const records = reinterpret_cast<Record*>(data) + page.begin;
    const std::vector<Record> by_user(records, records + page.size());
    const Index subsets = partition_.subsets_;
    const Index rounds = page.size() / subsets;
    for (Index round = 0; round < rounds; ++round) {
      Index subset = key.below(round, subsets);
      for (Index i = 0; i < subsets; ++i) {
        records[subset * rounds + round] = by_user[round * subsets + i];
        subset = subset + 1 == subsets ? 0 : subset + 1;
      }
    }
  }

  const Partition& partition_;
  const Ratings& ratings_;
  Range items_;
  Buffer<Index> cursors_;  // one for each user
  Column column_;
};

Partition::Partition(const Ratings& ratings, const Layout& layout, const Census& census,
                     Units units, Index subsets, RandomKey key, const Team& team)
    : subsets_(subsets), page_size_(round_up(kQuadsPerPage, subsets)), columns_(team.parts()) {
  const std::span<const Index> counts = census.row_counts;
  const std::vector<Range> users = balanced_ranges(counts.first(ratings.user_count), team.parts());
  std::vector<Range> items = balanced_ranges(counts.last(ratings.item_count), team.parts());
  align_cuts(items, layout);
  team.run([&](int part) {
    columns_[part] =
        ColumnBuilder(*this, ratings, items[part]).build(users, units, key.child(part));
  });
}

double Partition::sum_runs(Range subsets, Index round, int part,
                           FunctionRef<double(Quads)> visit) const {
  const Column& column = columns_[part];
  double sum = 0;
  for_each_chunk(column.blocks[(part + round) % rounds()], page_size_, [&](Range page) {
    const Index per_subset = page.size() / subsets_;
    const Index first = page.begin + subsets.begin * per_subset;
    sum += visit({column.users.data() + first, column.entries.data() + first * kQuad,
                  column.weights.size() > 0 ? column.weights.data() + first * kQuad : nullptr,
                  subsets.size() * per_subset});
  });
  return sum;
}

}  // namespace hamsi::factorization
