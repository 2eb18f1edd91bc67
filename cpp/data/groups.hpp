#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "data/id_index.hpp"
#include "support/require.hpp"
#include "support/team.hpp"

namespace hamsi {

struct Ignore {
  void operator()(Index /*position*/) const {}
};

// A stable counting sort of rows by their key. Calls place(row, position) for every row, and
// returns where each key's positions begin, followed by the number of rows. `expect(position)` is
// called a little earlier, for a prefetch.
template <class Place, class Expect = Ignore>
std::vector<Index> group_by_key(std::span<const Code> keys, Index key_count, const Team& team,
                                const Place& place, const Expect& expect = {}) {
  constexpr Index kRowsAhead = 32;
  const Index size = std::ssize(keys);
  // Each part has a table of its own, as long as there are enough rows to pay for the tables.
  const Team workers = team.limited_to(size / (key_count + 4096));
  std::vector<std::vector<Index>> cursors(workers.parts(), std::vector<Index>(key_count));
  workers.run([&](int part) {
    const Range rows = share(size, part, workers.parts());
    for (const Code key : rows.of(keys)) {
      require(Range{0, key_count}.contains(key), "a code is out of range");
      ++cursors[part][key];
    }
  });
  std::vector<Index> starts(key_count + 1, size);
  Index position = 0;
  for (Index key = 0; key < key_count; ++key) {
    starts[key] = position;
    for (std::vector<Index>& table : cursors) position += std::exchange(table[key], position);
  }
  workers.run([&](int part) {
    const Range rows = share(size, part, workers.parts());
    Index* const cursor = cursors[part].data();
    for (Index row = rows.begin; row < rows.end; ++row) {
      expect(cursor[keys[std::min(row + kRowsAhead, rows.end - 1)]]);
      place(row, cursor[keys[row]]++);
    }
  });
  return starts;
}

// The same, for one column of values.
std::vector<Index> group_values(std::span<const Code> keys, Index key_count,
                                std::span<const Code> values, std::span<Code> grouped,
                                const Team& team);

}  // namespace hamsi
