#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace hamsi {

using Index = std::int64_t;

// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
  [[nodiscard]] bool contains(Index index) const {
    const auto offset = static_cast<std::uint64_t>(index) - static_cast<std::uint64_t>(begin);
    const auto length = static_cast<std::uint64_t>(size());
    return offset < length;
  }
  // One of `parts` nearly equal pieces.
  [[nodiscard]] Range share(Index part, Index parts) const {
    return {begin + size() * part / parts, begin + size() * (part + 1) / parts};
  }
  template <class T>
  [[nodiscard]] std::span<T> of(std::span<T> whole) const {
    return whole.subspan(begin, size());
  }
};

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

inline Range share(Index total, Index part, Index parts) {
  return Range{0, total}.share(part, parts);
}

// Calls body(chunk) for consecutive chunks of `range`, none longer than `length`.
template <class Body>
void for_each_chunk(Range range, Index length, const Body& body) {
  for (Index begin = range.begin; begin < range.end; begin += length) {
    body(Range{begin, std::min(begin + length, range.end)});
  }
}

}  // namespace hamsi
