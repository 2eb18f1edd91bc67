#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "data/id_index.hpp"
#include "support/require.hpp"
#include "support/team.hpp"

namespace hamsi {

// Refuses a number of distinct codes that `Code` cannot hold, before a table is made for them.
void require_code_count(Index code_count);

// How often each code occurs.
std::vector<Index> count_codes(std::span<const Code> codes, Index code_count);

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
  require_code_count(key_count);
  const Index size = std::ssize(keys);
  // Each part has a table of its own, as long as there are enough rows to pay for the tables.
  const Team workers = team.limited_to(size / (key_count + 4096));
  std::vector<std::vector<Index>> cursors(workers.parts());
  workers.run([&](int part) {
    cursors[part] = count_codes(share(size, part, workers.parts()).of(keys), key_count);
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
