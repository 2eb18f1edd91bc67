#include "data/id_index.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "support/random.hpp"
#include "support/require.hpp"

namespace hamsi {
namespace {

constexpr Index kMinThreadedRows = 20'000;

std::uint64_t distance(std::int64_t from, std::int64_t to) {
  return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
}

std::uint64_t hash(std::int64_t id) { return RandomKey().bits(id); }

struct Extent {
  std::int64_t lowest = std::numeric_limits<std::int64_t>::max();
  std::int64_t highest = std::numeric_limits<std::int64_t>::min();

  void operator+=(const Extent& other) {
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

template <class Id>
Extent extent_of(Strided<Id> column, Range rows) {
  Id lowest = column[0];
  Id highest = column[0];
  for (Index row = rows.begin; row < rows.end; ++row) {
    lowest = std::min(lowest, column[row]);
    highest = std::max(highest, column[row]);
  }
  return {lowest, highest};
}

struct IdSet {
  std::vector<std::int64_t> ascending;

  void operator+=(const IdSet& other) {
    std::vector<std::int64_t> both;
    std::ranges::set_union(ascending, other.ascending, std::back_inserter(both));
    ascending = std::move(both);
  }
};

template <class Id>
IdSet collect_by_marking(Strided<Id> column, Range rows, Extent extent) {
  const std::uint64_t last = distance(extent.lowest, extent.highest);
  std::vector<std::uint8_t> marks(last + 1);
  std::uint8_t* const seen = marks.data();
  for (Index row = rows.begin; row < rows.end; ++row) {
    // The bound holds even if another thread writes to the caller's array meanwhile.
    seen[std::min(distance(extent.lowest, column[row]), last)] = 1;
  }
  IdSet found;
  for (Index offset = 0; offset < std::ssize(marks); ++offset) {
    if (seen[offset] != 0) found.ascending.push_back(extent.lowest + offset);
  }
  return found;
}

// Open addressing, at most half full. The lowest id marks the empty slots.
template <class Id>
IdSet collect_by_hashing(Strided<Id> column, Range rows, std::int64_t lowest) {
  std::vector<std::int64_t> found{lowest};
  std::vector<std::int64_t> slots(1024, lowest);
  const auto slot_for = [&](std::int64_t id) -> std::int64_t& {
    const std::uint64_t mask = slots.size() - 1;
    std::uint64_t slot = hash(id) & mask;
    while (slots[slot] != id && slots[slot] != lowest) slot = (slot + 1) & mask;
    return slots[slot];
  };
  for (Index row = rows.begin; row < rows.end; ++row) {
    const std::int64_t id = column[row];
    std::int64_t& slot = slot_for(id);
    if (slot == id) continue;
    slot = id;
    found.push_back(id);
    if (2 * found.size() > slots.size()) {
      slots.assign(4 * slots.size(), lowest);
      for (const std::int64_t known : found) slot_for(known) = known;
    }
  }
  std::ranges::sort(found);
  return {std::move(found)};
}

}  // namespace

template <class Id>
std::vector<std::int64_t> distinct_ids(Strided<Id> column, const Team& team) {
  if (column.size == 0) return {};
  const Team workers = team.threaded_if(column.size >= kMinThreadedRows);
  const Extent extent = workers.sum_shares(column.size, Extent{},
                                           [&](Range rows) { return extent_of(column, rows); });
  const auto most_marks = static_cast<std::uint64_t>(4 * column.size / team.parts());
  const bool dense = distance(extent.lowest, extent.highest) <= most_marks;
  const auto collect = [&](Range rows) {
    return dense ? collect_by_marking(column, rows, extent)
                 : collect_by_hashing(column, rows, extent.lowest);
  };
  return workers.sum_shares(column.size, IdSet{}, collect).ascending;
}

IdIndex::IdIndex(std::span<const std::int64_t> ids) : ids_(ids.begin(), ids.end()) {
  require(ids.size() < std::numeric_limits<Code>::max(), "more than 2^31 - 2 distinct ids");
  const auto unknown = static_cast<Code>(ids.size());
  std::uint64_t last = 0;
  if (!ids_.empty()) {
    lowest_ = std::ranges::min(ids_);
    last = distance(lowest_, std::ranges::max(ids_));
  }
  dense_ = last <= 32 * ids.size();
  // A dense table ends with one slot for every id outside its range.
  table_.assign(dense_ ? last + 2 : std::bit_ceil(4 * ids.size()), unknown);
  for (Code code = 0; code < unknown; ++code) {
    table_[dense_ ? distance(lowest_, ids_[code]) : slot_of(ids_[code])] = code;
  }
}

std::uint64_t IdIndex::slot_of(std::int64_t id) const {
  const std::uint64_t mask = table_.size() - 1;
  std::uint64_t slot = hash(id) & mask;
  while (table_[slot] != std::ssize(ids_) && ids_[table_[slot]] != id) slot = (slot + 1) & mask;
  return slot;
}

template <class Id>
void IdIndex::find(Strided<Id> column, std::span<Code> codes, const Team& team) const {
  team.threaded_if(column.size >= kMinThreadedRows).run_shares(column.size, [&](Range rows) {
    const std::uint64_t outside = table_.size() - 1;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const std::int64_t id = column[row];
      codes[row] = table_[dense_ ? std::min(distance(lowest_, id), outside) : slot_of(id)];
    }
  });
}

template std::vector<std::int64_t> distinct_ids(Strided<std::int32_t>, const Team&);
template std::vector<std::int64_t> distinct_ids(Strided<std::int64_t>, const Team&);
template void IdIndex::find(Strided<std::int32_t>, std::span<Code>, const Team&) const;
template void IdIndex::find(Strided<std::int64_t>, std::span<Code>, const Team&) const;

}  // namespace hamsi
