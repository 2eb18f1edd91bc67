#include "data/groups.hpp"

#include <limits>

namespace hamsi {

void require_code_count(Index code_count) {
  require(Range{0, std::numeric_limits<Code>::max()}.contains(code_count),
          "the number of codes is out of range");
}

std::vector<Index> count_codes(std::span<const Code> codes, Index code_count) {
  require_code_count(code_count);
  std::vector<Index> counts(code_count);
  for (const Code code : codes) {
    require(Range{0, code_count}.contains(code), "a code is out of range");
    ++counts[code];
  }
  return counts;
}

std::vector<Index> group_values(std::span<const Code> keys, Index key_count,
                                std::span<const Code> values, std::span<Code> grouped,
                                const Team& team) {
  return group_by_key(
      keys, key_count, team, [=](Index row, Index at) { grouped[at] = values[row]; },
      [=](Index at) { __builtin_prefetch(grouped.data() + at, 1); });
}

}  // namespace hamsi
