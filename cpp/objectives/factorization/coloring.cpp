#include "objectives/factorization/coloring.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <numeric>

#include "data/groups.hpp"

namespace hamsi::factorization {
namespace {

using Word = std::uint64_t;
constexpr Index kBits = 64;
constexpr Index kMaxTableWords = 500'000'000;  // 4 GB; MovieLens 20M needs a sixteenth of it

struct Grouped {
  Grouped(std::span<const Code> keys, Index key_count) : rows(keys.size()) {
    starts =
        group_by_key(keys, key_count, Team(1, 1), [&](Index row, Index at) { rows[at] = row; });
  }
  [[nodiscard]] std::span<const Index> of(Index key) const {
    return Range{starts[key], starts[key + 1]}.of(std::span(rows));
  }

  std::vector<Index> rows;
  std::vector<Index> starts;
};

// The first colour from `from` onward that neither the user nor the item has.
Index first_free(const Word* user, const Word* item, Index from) {
  Index word = from / kBits;
  Word free = ~(user[word] | item[word]) & (~Word{0} << static_cast<Word>(from % kBits));
  while (free == 0) {
    ++word;
    free = ~(user[word] | item[word]);
  }
  return word * kBits + std::countr_zero(free);
}

// The colours of each subset: the largest remaining colour goes to the lightest subset.
std::vector<std::vector<Index>> pack_colors(const Grouped& by_color, Index count, Index subsets) {
  const auto size_of = [&](Index color) { return std::ssize(by_color.of(color)); };
  std::vector<Index> colors(count);
  std::iota(colors.begin(), colors.end(), 0);
  std::ranges::stable_sort(colors, std::greater{}, size_of);
  std::vector<std::vector<Index>> packed(subsets);
  std::vector<Index> loads(subsets);
  for (const Index color : colors) {
    const Index lightest = std::ranges::min_element(loads) - loads.begin();
    packed[lightest].push_back(color);
    loads[lightest] += size_of(color);
  }
  return packed;
}

// A colour has one rating by each user, so each of its quads has one rating and three fillers.
void write_quad(const Ratings& ratings, Units units, Index row, Column& column, Index quad) {
  column.users[quad] = ratings.users[row];
  for (Index j = 0; j < kQuad; ++j) {
    const float value = j == 0 ? units.value(ratings.values[row]) : kNoRating;
    column.entries[quad * kQuad + j] = {ratings.items[row], value};
    if (!ratings.weighted()) continue;
    column.weights[quad * kQuad + j] = j == 0 ? units.weight(ratings.weights[row]) : 0;
  }
}

}  // namespace

Coloring color_ratings(const Ratings& ratings, const Counts& counts, bool balanced, RandomKey key) {
  const std::span<const Index> row_counts = counts.row_counts;
  const Index most_by_user = std::ranges::max(row_counts.first(ratings.user_count));
  const Index most_of_item = std::ranges::max(row_counts.last(ratings.item_count));
  // A rating conflicts with fewer ratings than this, so some colour in the table always fits.
  const Index words = (most_by_user + most_of_item) / kBits + 2;
  require(words <= kMaxTableWords / ratings.item_count,
          "these ratings need too many colours; use the scheme strata-b");
  std::vector<Word> item_colors(words * ratings.item_count);
  std::vector<Word> user_colors(words);

  // No colouring does with fewer colours than the busiest row has ratings.
  Coloring coloring{std::vector<Code>(ratings.size()), std::max(most_by_user, most_of_item)};
  const Grouped by_user(ratings.users, ratings.user_count);
  for (Index user = 0; user < ratings.user_count; ++user) {
    for (const Index row : by_user.of(user)) {
      Word* taken = &item_colors[ratings.items[row] * words];
      Index color =
          first_free(user_colors.data(), taken, balanced ? key.below(row, coloring.count) : 0);
      if (color >= coloring.count) color = first_free(user_colors.data(), taken, 0);
      const Word bit = Word{1} << static_cast<Word>(color % kBits);
      user_colors[color / kBits] |= bit;
      taken[color / kBits] |= bit;
      coloring.colors[row] = static_cast<Code>(color);
      coloring.count = std::max(coloring.count, color + 1);
    }
    for (const Index row : by_user.of(user)) user_colors[coloring.colors[row] / kBits] = 0;
  }
  return coloring;
}

std::vector<Index> lay_out_colors(const Ratings& ratings, Units units, const Coloring& coloring,
                                  Index subsets, std::span<Column> columns) {
  const Grouped by_color(coloring.colors, coloring.count);
  const Index parts = std::ssize(columns);
  for (Column& column : columns) {
    column.allocate(ratings.size() / parts + coloring.count, ratings.weighted());
  }
  std::vector<Index> first_rounds{0};
  for (const std::vector<Index>& colors : pack_colors(by_color, coloring.count, subsets)) {
    for (const Index color : colors) {
      const std::span<const Index> rows = by_color.of(color);
      for (Index part = 0; part < parts; ++part) {
        Column& column = columns[part];
        const Index first = column.blocks.empty() ? 0 : column.blocks.back().end;
        Index quad = first;
        for (const Index row : share(std::ssize(rows), part, parts).of(rows)) {
          write_quad(ratings, units, row, column, quad++);
        }
        column.blocks.push_back({first, quad});
      }
    }
    first_rounds.push_back(first_rounds.back() + std::ssize(colors));
  }
  return first_rounds;
}

}  // namespace hamsi::factorization
