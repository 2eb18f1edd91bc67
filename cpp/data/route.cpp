#include "data/route.hpp"

#include <numeric>
#include <utility>

#include "support/require.hpp"

namespace hamsi {
namespace {

Code look_up(std::span<const Code> table, Code code) {
  require(Range{0, std::ssize(table)}.contains(code), "a code is out of range");
  return table[code];
}

}  // namespace

Route::Route(std::span<const Code> keys, std::span<const Code> target_by_key, Index targets)
    : targets_(std::ssize(keys)) {
  require(targets >= 1 && std::in_range<std::uint16_t>(targets),
          "there must be 1 to 65,535 processes");
  bounds_.resize(targets + 1);
  for (Index row = 0; row < rows(); ++row) {
    const Code target = look_up(target_by_key, keys[row]);
    require(Range{0, targets}.contains(target), "there is no such process");
    targets_[row] = static_cast<std::uint16_t>(target);
    ++bounds_[target + 1];
  }
  std::partial_sum(bounds_.begin(), bounds_.end(), bounds_.begin());
}

void Route::arrange(std::span<const Code> column, std::span<const Code> recode,
                    std::span<Code> arranged) const {
  std::vector<Index> cursors = bounds_;
  for (Index row = 0; row < rows(); ++row) {
    arranged[cursors[targets_[row]]++] =
        recode.empty() ? column[row] : look_up(recode, column[row]);
  }
}

}  // namespace hamsi
