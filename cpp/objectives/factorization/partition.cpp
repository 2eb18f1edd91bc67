#include "objectives/factorization/partition.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "objectives/factorization/coloring.hpp"

namespace hamsi::factorization {
namespace {

std::vector<Range> equal_ranges(std::span<const Index> counts, int parts) {
  std::vector<Range> ranges(parts);
  for (int part = 0; part < parts; ++part) ranges[part] = share(std::ssize(counts), part, parts);
  return ranges;
}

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

Partition::Partition(const Ratings& ratings, const Layout& layout, const Counts& counts,
                     Units units, Partitioning partitioning, RandomKey key, const Team& team)
    : subsets_(partitioning.subsets.value_or(team.parts())),
      contended_(partitioning.scheme == Scheme::kHogwild && team.parts() > 1),
      columns_(team.parts()) {
  const Scheme scheme = partitioning.scheme;
  if ((scheme == Scheme::kColor || scheme == Scheme::kColorBalanced) && ratings.size() > 0) {
    const Coloring coloring = color_ratings(ratings, counts, scheme == Scheme::kColorBalanced, key);
    first_rounds_ = lay_out_colors(ratings, units, coloring, subsets_, columns_);
    return;
  }

  const auto cut = scheme == Scheme::kStrata ? equal_ranges : balanced_ranges;
  const std::span<const Index> row_counts = counts.row_counts;
  const std::vector<Range> users = cut(row_counts.first(layout.users), team.parts());
  if (scheme == Scheme::kHogwild) {
    team.run([&](int part) {
      columns_[part] = build_column(ratings, units, {ratings.users.data(), users[part]},
                                    {users[part]}, subsets_, key.child(part));
    });
    return;
  }

  std::vector<Range> items = cut(row_counts.last(layout.items), team.parts());
  if (scheme == Scheme::kStrataBalanced) align_cuts(items, layout);
  if (!partitioning.subsets) {
    first_rounds_.resize(subsets_ + 1);
    std::iota(first_rounds_.begin(), first_rounds_.end(), 0);
  }
  team.run([&](int part) {
    Column& column = columns_[part];
    column = build_column(ratings, units, {ratings.items.data(), items[part]}, users,
                          partitioning.subsets.value_or(1), key.child(part));
    std::ranges::rotate(column.blocks, column.blocks.begin() + part);
  });
}

Range Partition::rounds_of(Range subsets) const {
  if (first_rounds_.empty()) return {0, std::ssize(columns_.front().blocks)};
  return {first_rounds_[subsets.begin], first_rounds_[subsets.end]};
}

double Partition::sum_runs(Range subsets, Index round, int part,
                           FunctionRef<double(Quads)> visit) const {
  const Column& column = columns_[part];
  const bool interleaved = first_rounds_.empty();
  double sum = 0;
  for_each_chunk(column.blocks[round], page_size(interleaved ? subsets_ : 1), [&](Range page) {
    const Index each = page.size() / subsets_;
    const Range own_run{page.begin + subsets.begin * each, page.begin + subsets.end * each};
    Quads quads = column.run(interleaved ? own_run : page);
    quads.contended = contended_;
    sum += visit(quads);
  });
  return sum;
}

}  // namespace hamsi::factorization
