#pragma once

#include <limits>

#include "data/id_index.hpp"
#include "support/range.hpp"

namespace hamsi::factorization {

inline constexpr Index kQuad = 4;

// The value of an entry that only fills up a quad.
inline constexpr float kNoRating = std::numeric_limits<float>::quiet_NaN();

struct Entry {
  Code item;
  float value;
};

// Ratings as the kernels read them. A quad is four ratings by one user, which share the loads of
// that user's row and one horizontal sum. Since all quads are alike, a kernel has no branch to
// mispredict where one user ends and the next begins.
struct Quads {
  const Code* users;     // one for each quad
  const Entry* entries;  // four for each quad
  const float* weights;  // four for each quad, or null if every weight is 1
  Index count;
  bool contended = false;  // whether other threads write to the same items meanwhile
};

}  // namespace hamsi::factorization
