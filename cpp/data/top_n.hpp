#pragma once

#include <span>

#include "data/item_lists.hpp"
#include "support/team.hpp"

namespace hamsi {

// Each query's best items, best first.
struct TopLists {
  Index length;  // places for each query in the next two; those past its count hold zeros
  std::span<Code> items;
  std::span<float> scores;
  std::span<Index> counts;
};

// Lists each query's best items among those offered, without those that it has seen. `scores` has a
// row for each query and a column for each item code. Of equal scores the lower code wins, and NaN
// and -infinity are never listed.
void find_best(std::span<const float> scores, Index columns, std::span<const Code> offered,
               ItemLists seen, TopLists results, const Team& team);

}  // namespace hamsi
