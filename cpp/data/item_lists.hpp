#pragma once

#include <span>

#include "data/id_index.hpp"
#include "support/require.hpp"
#include "support/team.hpp"

namespace hamsi {

// A list of item codes for each row, such as the items that each user has seen. The lists are
// slices of one shared array.
struct ItemLists {
  std::span<const Index> starts;
  std::span<const Index> ends;
  std::span<const Code> items;

  [[nodiscard]] Index size() const { return std::ssize(starts); }

  // The positions in `items` of a row's list.
  [[nodiscard]] Range slice(Index row) const {
    const Range found{starts[row], ends[row]};
    require(0 <= found.begin && found.begin <= found.end && found.end <= std::ssize(items),
            "a list of items is out of range");
    return found;
  }

  [[nodiscard]] std::span<const Code> of(Index row) const { return slice(row).of(items); }
};

// Sets positions[i] to the first position in `lists.items` at which the list of rows[i] holds
// items[i], or to -1. A code outside [0, item_count) is in no list.
void find_in_lists(ItemLists lists, std::span<const Code> rows, std::span<const Code> items,
                   Index item_count, std::span<Index> positions, const Team& team);

}  // namespace hamsi
