#include "data/id_index.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>
#include <utility>

#include "support/random.hpp"
#include "support/require.hpp"

namespace hamsi {
namespace {

constexpr Index kMinThreadedRows = 20'000;

std::uint64_t distance(std::int64_t from, std::int64_t to) {
  return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
}

std::uint64_t hash(std::int64_t id) { return RandomKey().bits(id); }

struct IdSet {
  std::vector<std::int64_t> ascending;

  void operator+=(const IdSet& other) {
    std::vector<std::int64_t> both;
    std::ranges::set_union(ascending, other.ascending, std::back_inserter(both));
    ascending = std::move(both);
  }
};

// Marks the ids in a table that grows as they do. Gives up if they need more than `most_marks`.
template <class Id>
std::optional<IdSet> collect_by_marking(Strided<Id> column, Range rows, Index most_marks) {
  // From a higher origin, a negative id could wrap round into the table.
  constexpr std::int64_t kHighestOrigin = std::numeric_limits<std::int64_t>::max() / 2;
  const Index half = most_marks / 2;
  const std::int64_t origin =
      std::clamp<std::int64_t>(column[rows.begin], half, kHighestOrigin) - half;
  std::vector<std::uint8_t> marks;
  std::span<std::uint8_t> seen;  // unlike `marks`, it stays in registers while bytes are written
  for (Index row = rows.begin; row < rows.end; ++row) {
    const std::uint64_t offset = distance(origin, column[row]);
    if (offset >= seen.size()) [[unlikely]] {
      if (std::cmp_greater(offset, most_marks)) return std::nullopt;
      marks.resize(offset + offset / 4 + 1);
      seen = marks;
    }
    seen[offset] = 1;
  }
  IdSet found;
  for (Index offset = 0; offset < std::ssize(seen); ++offset) {
    if (seen[offset] != 0) found.ascending.push_back(origin + offset);
  }
  return found;
}

// Open addressing, at most half full. The first id marks the empty slots.
template <class Id>
IdSet collect_by_hashing(Strided<Id> column, Range rows) {
  const std::int64_t empty = column[rows.begin];
  std::vector<std::int64_t> found{empty};
  std::vector<std::int64_t> slots(1024, empty);
  const auto slot_for = [&](std::int64_t id) -> std::int64_t& {
    const std::uint64_t mask = slots.size() - 1;
    std::uint64_t slot = hash(id) & mask;
    while (slots[slot] != id && slots[slot] != empty) slot = (slot + 1) & mask;
    return slots[slot];
  };
  for (Index row = rows.begin; row < rows.end; ++row) {
    const std::int64_t id = column[row];
    std::int64_t& slot = slot_for(id);
    if (slot == id) continue;
    slot = id;
    found.push_back(id);
    if (2 * found.size() > slots.size()) {
      slots.assign(4 * slots.size(), empty);
      for (const std::int64_t known : found) slot_for(known) = known;
    }
  }
  std::ranges::sort(found);
  return {std::move(found)};
}

}  // namespace

template <class Id>
std::vector<std::int64_t> distinct_ids(Strided<Id> column, const Team& team) {
  const Team workers = team.threaded_if(column.size >= kMinThreadedRows);
  const auto collect = [&](Range rows) {
    if (rows.size() == 0) return IdSet{};
    std::optional<IdSet> marked = collect_by_marking(column, rows, 4 * rows.size());
    return marked ? *std::move(marked) : collect_by_hashing(column, rows);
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
