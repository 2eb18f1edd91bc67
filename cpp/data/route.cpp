#include "data/route.hpp"

#include <limits>
#include <numeric>

#include "support/require.hpp"

namespace hamsi {
namespace {

Code look_up(std::span<const Code> table, Code code) {
  require(Range{0, std::ssize(table)}.contains(code), "a code is out of range");
  return table[code];
}

}  // namespace

std::vector<Index> count_codes(std::span<const Code> codes, Index code_count) {
  require(Range{0, std::numeric_limits<Code>::max()}.contains(code_count),
          "the number of codes is out of range");
  std::vector<Index> counts(code_count);
  for (const Code code : codes) {
    require(Range{0, code_count}.contains(code), "a code is out of range");
    ++counts[code];
  }
  return counts;
}

Route::Route(std::span<const Code> keys, std::span<const Code> target_by_key, Index targets)
    : places_(std::ssize(keys)) {
  require(targets >= 1 && targets <= std::numeric_limits<std::uint16_t>::max(),
          "there must be 1 to 65,535 processes");
  require(rows() <= std::numeric_limits<std::uint32_t>::max(),
          "a process has 2^32 ratings or more");
  bounds_.resize(targets + 1);
  const std::vector<Index> counts = count_codes(keys, std::ssize(target_by_key));
  for (Index key = 0; key < std::ssize(counts); ++key) {
    require(Range{0, targets}.contains(target_by_key[key]), "there is no such process");
    bounds_[target_by_key[key] + 1] += counts[key];
  }
  std::partial_sum(bounds_.begin(), bounds_.end(), bounds_.begin());
  std::vector<std::uint32_t> cursors(bounds_.begin(), bounds_.end());
  for (Index row = 0; row < rows(); ++row) places_[row] = cursors[target_by_key[keys[row]]]++;
}

void Route::arrange(std::span<const Code> column, std::span<const Code> recode,
                    std::span<Code> arranged) const {
  for (Index row = 0; row < rows(); ++row) {
    arranged[places_[row]] = recode.empty() ? column[row] : look_up(recode, column[row]);
  }
}

}  // namespace hamsi
