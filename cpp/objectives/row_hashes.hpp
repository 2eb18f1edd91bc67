#pragma once

#include <cstdint>
#include <span>

#include "objectives/features.hpp"
#include "support/team.hpp"

namespace hamsi {

// A 64-bit hash of each row's pairs of column and value, with the value rounded to float32. Zeros
// add nothing and the order does not matter, so the dense and sparse forms of a row agree, unless
// the sparse one stores a column twice. Model files hold these hashes, so they must never change.
template <class Scalar>
void hash_rows(const Features<Scalar>& features, std::span<std::uint64_t> hashes, const Team& team);

}  // namespace hamsi
