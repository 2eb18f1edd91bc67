#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "objectives/factorization/column.hpp"
#include "objectives/factorization/layout.hpp"
#include "support/function_ref.hpp"
#include "support/team.hpp"

namespace hamsi::factorization {

// How P parts share the ratings. Except under kHogwild, the blocks that they take in one round
// have no user or item in common, so they need no locks.
enum class Scheme : std::uint8_t {
  kHogwild,         // one round: each part has its own users, and all write to the items
  kColor,           // a round for each colour; a rating takes the first colour that fits
  kColorBalanced,   // the same, but it takes a random colour that fits
  kStrata,          // a round for each wrapped diagonal of a P x P grid of equally wide ranges
  kStrataBalanced,  // the same, but the ranges hold equally many ratings
};

struct Partitioning {
  Scheme scheme;
  std::optional<Index> subsets;  // none for the scheme's own P subsets, as in the paper
};

// The ratings, partitioned into subsets and arranged for threads. Under the strata schemes a part
// keeps its range of items in every round, so that they stay in its core's cache.
class Partition {
 public:
  Partition(const Ratings& ratings, const Layout& layout, const Counts& counts, Units units,
            Partitioning partitioning, RandomKey key, const Team& team);

  [[nodiscard]] Index subsets() const { return subsets_; }

  // The rounds in which these subsets have ratings.
  [[nodiscard]] Range rounds_of(Range subsets) const;

  // The sum of visit(quads) over the runs that one part takes of some subsets in one round.
  [[nodiscard]] double sum_runs(Range subsets, Index round, int part,
                                FunctionRef<double(Quads)> visit) const;

 private:
  Index subsets_;
  bool contended_;
  // Where each subset's rounds begin. Empty if every block is interleaved over all the subsets.
  std::vector<Index> first_rounds_;
  std::vector<Column> columns_;  // by part, with blocks by round
};

}  // namespace hamsi::factorization
