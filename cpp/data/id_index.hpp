#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/range.hpp"
#include "support/team.hpp"

namespace hamsi {

// An id's position among the distinct ids of its column.
using Code = std::int32_t;

// A column of a caller's table, read in place.
template <class T>
struct Strided {
  const T* data;
  Index stride;
  Index size;

  T operator[](Index row) const { return data[row * stride]; }
};

// The distinct ids of a column, ascending. Memory follows their number, not their size.
template <class Id>
std::vector<std::int64_t> distinct_ids(Strided<Id> column, const Team& team);

// Finds the codes of integer ids: in a plain table if the ids are dense, else by hashing.
class IdIndex {
 public:
  explicit IdIndex(std::span<const std::int64_t> ids);

  // An unknown id gets the code one past the last.
  template <class Id>
  void find(Strided<Id> column, std::span<Code> codes, const Team& team) const;

 private:
  [[nodiscard]] std::uint64_t slot_of(std::int64_t id) const;

  std::vector<std::int64_t> ids_;
  std::int64_t lowest_ = 0;
  bool dense_ = true;
  std::vector<Code> table_;
};

}  // namespace hamsi
