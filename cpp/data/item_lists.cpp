#include "data/item_lists.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include "data/groups.hpp"
#include "support/buffer.hpp"

namespace hamsi {
namespace {

// The arguments of `find_in_lists`, and the two ways to answer them.
struct ListSearch {
  static constexpr Index kAbsent = -1;
  static constexpr Index kMinQueriesPerPart = 4096;

  ItemLists lists;
  std::span<const Code> rows;
  std::span<const Code> items;
  Range known_items;
  std::span<Index> positions;

  [[nodiscard]] Range slice_for(Index query) const {
    require(Range{0, lists.size()}.contains(rows[query]), "a code is out of range");
    return lists.slice(rows[query]);
  }

  // Whether reading through a list for each query costs less than the tables of `look_up`.
  [[nodiscard]] bool is_quicker_to_scan() const {
    constexpr Index kEntriesPerQuery = 16;
    Index budget = kEntriesPerQuery * std::ssize(rows) + lists.size() + known_items.size();
    for (Index query = 0; query < std::ssize(rows) && budget >= 0; ++query)
      budget -= slice_for(query).size();
    return budget >= 0;
  }

  void scan(const Team& team) const {
    const Index count = std::ssize(rows);
    team.limited_to(count / kMinQueriesPerPart).run_shares(count, [&](Range mine) {
      for (Index query = mine.begin; query < mine.end; ++query) {
        const auto list = slice_for(query).of(lists.items);
        const auto found = std::ranges::find(list, items[query]);
        const bool is_listed = found != list.end() && known_items.contains(items[query]);
        positions[query] = is_listed ? &*found - lists.items.data() : kAbsent;
      }
    });
  }

  // Groups the queries by row, so that each list is read once, into a table of positions by item.
  void look_up(const Team& team) const {
    if (std::ranges::is_sorted(rows))
      return look_up_groups(starts_of_sorted_rows(), std::identity{}, team);
    Buffer<Index> queries(std::ssize(rows));
    const std::vector<Index> starts = group_by_key(
        rows, lists.size(), team, [&](Index query, Index at) { queries[at] = query; },
        [&](Index at) { __builtin_prefetch(queries.data() + at, 1); });
    look_up_groups(starts, [&](Index at) { return queries[at]; }, team);
  }

  // Where each row's queries begin, followed by the number of queries.
  [[nodiscard]] std::vector<Index> starts_of_sorted_rows() const {
    require(rows.front() >= 0 && rows.back() < lists.size(), "a code is out of range");
    std::vector<Index> starts;
    for (Index query = 0; query < std::ssize(rows); ++query) {
      while (std::ssize(starts) <= rows[query]) starts.push_back(query);
    }
    starts.push_back(std::ssize(rows));
    return starts;
  }

  // Each part takes the rows whose queries start in its share, and has a table of its own.
  void look_up_groups(std::span<const Index> starts, const auto& query_at, const Team& team) const {
    const Index count = std::ssize(rows);
    const Team workers = team.limited_to(count / (known_items.size() + kMinQueriesPerPart));
    workers.run_shares(count, [&](Range mine) {
      std::vector<Index> table(known_items.size(), kAbsent);
      for (auto at = std::ranges::lower_bound(starts, mine.begin); *at < mine.end; ++at) {
        if (at[0] < at[1]) answer(at - starts.begin(), {at[0], at[1]}, query_at, table);
      }
    });
  }

  // The table needs no clearing, since an item that this list lacks has no position inside it.
  void answer(Index row, Range group, const auto& query_at, std::span<Index> table) const {
    const Range slice = lists.slice(row);
    const Range known = known_items;
    for (Index position = slice.end - 1; position >= slice.begin; --position) {
      if (known.contains(lists.items[position])) table[lists.items[position]] = position;
    }
    for (Index at = group.begin; at < group.end; ++at) {
      const Index query = query_at(at);
      const Index position = known.contains(items[query]) ? table[items[query]] : kAbsent;
      positions[query] = slice.contains(position) ? position : kAbsent;
    }
  }
};

}  // namespace

void find_in_lists(ItemLists lists, std::span<const Code> rows, std::span<const Code> items,
                   Index item_count, std::span<Index> positions, const Team& team) {
  require_code_count(item_count);
  const ListSearch search{lists, rows, items, {0, item_count}, positions};
  if (search.is_quicker_to_scan()) {
    search.scan(team);
  } else {
    search.look_up(team);
  }
}

}  // namespace hamsi
