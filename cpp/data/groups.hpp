#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "data/id_index.hpp"
#include "support/require.hpp"
#include "support/team.hpp"

namespace hamsi {

// A stable counting sort of rows by their key. Calls place(row, position) for every row, and
// returns where each key's positions begin, followed by the number of rows.
template <class Place>
std::vector<Index> group_by_key(std::span<const Code> keys, Index key_count, const Team& team,
                                const Place& place) {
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
    for (Index row = rows.begin; row < rows.end; ++row) place(row, cursors[part][keys[row]]++);
  });
  return starts;
}

}  // namespace hamsi
