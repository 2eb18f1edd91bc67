// A row's hash is mix(sum of key(column) * word(value)), modulo 2^64, with a random 64-bit key for
// each column. Two different rows have the same sum with a chance of 2^(t - 64), where 2^t is the
// highest power of two that divides all differences between their words.
#include "objectives/row_hashes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <vector>

#include "objectives/feature_kernels.hpp"
#include "support/random.hpp"

namespace hamsi {
namespace {

using Hash = std::uint64_t;

Hash key_of_column(Index column) { return RandomKey().bits(column); }
Hash mix_sum(Hash sum) { return RandomKey(sum).bits(0); }

// Round numbers such as 1 end in many zero bits, which would waste as many bits of the key. So the
// bits are scrambled, one to one and with zero left as it is.
//
// A team flushes denormals as it rounds a double, and CPUs differ on the number just above them.
// All of those count as zero.
Hash word_of(float value) {
  constexpr auto kLargestZero = std::bit_cast<std::uint32_t>(std::numeric_limits<float>::min());
  auto bits = std::bit_cast<std::uint32_t>(value);
  bits = (bits & 0x7FFFFFFFU) > kLargestZero ? bits : 0;
  bits = (bits ^ (bits >> 16U)) * 0x85EBCA6BU;
  return bits ^ (bits >> 16U);
}

template <class Scalar>
void hash_share(const DenseRows<Scalar>& x, Range rows, std::span<Hash> hashes) {
  std::vector<Hash> keys(x.columns);
  for (Index column = 0; column < std::ssize(keys); ++column) keys[column] = key_of_column(column);
  for (Index row = rows.begin; row < rows.end; ++row) {
    Hash sum = 0;
    for_each_entry(x, row, [&](Index column, Scalar value) {
      sum += keys[column] * word_of(static_cast<float>(value));
    });
    hashes[row] = mix_sum(sum);
  }
}

// Sparse rows are too short for vectors, so the entries are taken in blocks that ignore the rows'
// ends. A row's sum is then the difference between two running totals.
template <class Scalar, class Position>
void hash_share(const SparseRows<Scalar, Position>& x, Range rows, std::span<Hash> hashes) {
  constexpr Index kBlock = 1024;
  std::array<Hash, kBlock + 1> totals{};  // before each of a block's entries, and after the last
  Hash before_row = 0;
  const Index end = x.starts[rows.end];
  for (Index row = rows.begin, first = x.starts[row]; row < rows.end; first += kBlock) {
    const Index count = std::min(kBlock, end - first);
    for (Index i = 0; i < count; ++i) {
      totals[i + 1] =
          key_of_column(x.indices[first + i]) * word_of(static_cast<float>(x.values[first + i]));
    }
    Hash total = totals[0];
#pragma GCC unroll 4
    for (Index i = 1; i <= count; ++i) totals[i] = total += totals[i];
    for (; row < rows.end && x.starts[row + 1] <= first + count; ++row) {
      const Hash after_row = totals[x.starts[row + 1] - first];
      hashes[row] = mix_sum(after_row - before_row);
      before_row = after_row;
    }
    totals[0] = total;
  }
}

}  // namespace

template <class Scalar>
void hash_rows(const Features<Scalar>& features, std::span<std::uint64_t> hashes,
               const Team& team) {
  constexpr Index kMinEntriesPerPart = 100'000;
  if (hashes.empty()) return;  // A matrix without rows may be too wide for a table of keys.
  std::visit(
      [&](const auto& x) {
        team.limited_to(std::min(x.rows, stored_entries(x) / kMinEntriesPerPart))
            .run_shares(x.rows, [&](Range rows) { hash_share(x, rows, hashes); });
      },
      features);
}

template void hash_rows(const Features<float>&, std::span<std::uint64_t>, const Team&);
template void hash_rows(const Features<double>&, std::span<std::uint64_t>, const Team&);

}  // namespace hamsi
