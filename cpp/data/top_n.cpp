#include "data/top_n.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "data/groups.hpp"
#include "data/selection.hpp"

namespace hamsi {

void find_best(std::span<const float> scores, Index columns, std::span<const Code> offered,
               ItemLists seen, TopLists results, const Team& team) {
  using Vector = TopSelection::Vector;
  constexpr Index kLanes = simd::kNativeLanes;
  require_code_count(columns);
  // Every column is read, in the order of the codes. A ceiling of -infinity hides a column.
  std::vector<Code> codes(columns);
  std::iota(codes.begin(), codes.end(), 0);
  std::vector<float> ceilings(round_up(columns, kLanes), TopSelection::kLowest);
  for (const Code code : offered) {
    require(Range{0, columns}.contains(code), "an item's code is out of range");
    ceilings[code] = std::numeric_limits<float>::infinity();
  }
  const auto score = [&](Range rows, Range positions, const auto& take) {
    for (Index query = 0; query < rows.size(); ++query) {
      const float* const row = &scores[(rows.begin + query) * columns];
      const auto take_capped = [&](Index position, Vector values) {
        const auto ceiling = simd::load<Vector>(&ceilings[position]);
        take(query, position, ceiling < values ? ceiling : values);
      };
      Index position = positions.begin;
      for (; position + kLanes <= std::min(positions.end, columns); position += kLanes)
        take_capped(position, simd::load<Vector>(row + position));
      if (position >= positions.end) continue;
      float last[kLanes] = {};
      std::copy(row + position, row + columns, last);
      take_capped(position, simd::load<Vector>(last));
    }
  };
  TopSelection::select({codes, codes, std::ssize(ceilings)}, score, seen, results, team);
}

}  // namespace hamsi
