#pragma once

#include "support/range.hpp"
#include "support/require.hpp"

namespace hamsi {

// More numbers than any machine holds, yet few enough that padding them, counting their bytes or
// sharing them among a team cannot overflow.
inline constexpr Index kMostNumbers = 1LL << 44;

// Guards a shape that no array in memory vouches for.
inline void require_possible_shape(Index rows, Index columns) {
  require(rows >= 0 && columns >= 0, "a size is negative");
  require(std::max<Index>(rows, 1) <= kMostNumbers / std::max<Index>(columns, 1),
          "a size is too large for any memory");
}

}  // namespace hamsi
