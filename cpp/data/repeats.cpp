#include "data/repeats.hpp"

#include <algorithm>
#include <vector>

#include "data/groups.hpp"
#include "support/buffer.hpp"

namespace hamsi {

void find_first_rows(std::span<const Code> users, Index user_count, std::span<const Code> items,
                     Index item_count, std::span<Index> first_rows, const Team& team) {
  require_code_count(item_count);
  const Index size = std::ssize(users);
  Buffer<Index> rows(size);
  const std::vector<Index> starts = group_by_key(
      users, user_count, team, [&](Index row, Index at) { rows[at] = first_rows[row] = row; },
      [&](Index at) { __builtin_prefetch(rows.data() + at, 1); });
  // Each part takes the users whose rows start in its share, and has a table of all items.
  team.limited_to(size / (item_count + 4096)).run_shares(size, [&](Range share) {
    std::vector<Index> first_places(item_count, -1);
    for (auto start = std::ranges::lower_bound(starts, share.begin); *start < share.end; ++start) {
      for (Index at = start[0]; at < start[1]; ++at) {
        const Code item = items[rows[at]];
        require(Range{0, item_count}.contains(item), "a code is out of range");
        Index& first = first_places[item];
        if (first < start[0]) {  // No row of this user has the item yet.
          first = at;
        } else {
          first_rows[rows[at]] = rows[first];
        }
      }
    }
  });
}

}  // namespace hamsi
