#pragma once

#include <span>
#include <vector>

#include "objectives/factorization/column.hpp"

namespace hamsi::factorization {

// A colour for each rating, such that ratings of one colour share no user and no item.
struct Coloring {
  std::vector<Code> colors;
  Index count = 0;
};

// Takes the first colour that fits or, if `balanced`, the first from a random one onward.
Coloring color_ratings(const Ratings& ratings, const Counts& counts, bool balanced, RandomKey key);

// Packs the colours into subsets of nearly equal size, and shares each colour among the columns as
// one round. Returns where each subset's rounds begin, followed by their number.
std::vector<Index> lay_out_colors(const Ratings& ratings, Units units, const Coloring& coloring,
                                  Index subsets, std::span<Column> columns);

}  // namespace hamsi::factorization
