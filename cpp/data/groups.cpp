#include "data/groups.hpp"

namespace hamsi {

std::vector<Index> group_values(std::span<const Code> keys, Index key_count,
                                std::span<const Code> values, std::span<Code> grouped,
                                const Team& team) {
  return group_by_key(
      keys, key_count, team, [=](Index row, Index at) { grouped[at] = values[row]; },
      [=](Index at) { __builtin_prefetch(grouped.data() + at, 1); });
}

}  // namespace hamsi
