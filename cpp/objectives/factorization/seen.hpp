#pragma once

#include <span>

#include "data/id_index.hpp"
#include "support/require.hpp"

namespace hamsi::factorization {

// For each of some users, a stretch of a shared list of item codes.
struct SeenItems {
  std::span<const Index> starts;
  std::span<const Index> ends;
  std::span<const Code> items;

  [[nodiscard]] std::span<const Code> of(Index user) const {
    const Range stretch{starts[user], ends[user]};
    require(0 <= stretch.begin && stretch.begin <= stretch.end && stretch.end <= std::ssize(items),
            "a user's seen items are out of range");
    return stretch.of(items);
  }
};

}  // namespace hamsi::factorization
