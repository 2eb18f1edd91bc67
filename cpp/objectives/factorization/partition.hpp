#pragma once

#include <vector>

#include "objectives/factorization/layout.hpp"
#include "objectives/factorization/quads.hpp"
#include "objectives/factorization/ratings.hpp"
#include "support/buffer.hpp"
#include "support/function_ref.hpp"
#include "support/random.hpp"
#include "support/team.hpp"

namespace hamsi::factorization {

// How ratings are stored: as (value - offset) / scale, with weights that average 1.
struct Units {
  double offset;
  double scale;
  double mean_weight;

  [[nodiscard]] float value(float rating) const {
    return static_cast<float>((rating - offset) * (1 / scale));
  }
  [[nodiscard]] float weight(float given) const { return static_cast<float>(given / mean_weight); }
};

// The ratings, dealt into subsets and arranged so that threads need no locks.
//
// Users and items are each cut into P ranges with equal numbers of ratings. The P blocks on a
// wrapped diagonal of that grid share no user or item, so P parts take them at once, and P rounds
// cover the grid. A part keeps its range of items, which thus stays in its core's cache.
//
// Within a block, quads are dealt round the subsets, so that each subset has its share of every
// user. They are stored in pages of a few hundred users, each ordered by subset: any range of
// subsets is then one run of each page, and merged subsets still read a user's row only once.
class Partition {
 public:
  Partition(const Ratings& ratings, const Layout& layout, const Census& census, Units units,
            Index subsets, RandomKey key, const Team& team);

  [[nodiscard]] Index rounds() const { return std::ssize(columns_); }

  // The sum of visit(quads) over the runs that one part takes of some subsets in one round.
  double sum_runs(Range subsets, Index round, int part, FunctionRef<double(Quads)> visit) const;

 private:
  // The ratings of one range of items.
  struct Column {
    Buffer<Code> users;
    Buffer<Entry> entries;
    Buffer<float> weights;
    std::vector<Range> blocks;  // the quads of each range of users
  };
  class ColumnBuilder;

  Index subsets_;
  Index page_size_;
  std::vector<Column> columns_;
};

}  // namespace hamsi::factorization
