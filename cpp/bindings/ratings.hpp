#pragma once

#include <limits>
#include <optional>

#include "bindings/held_arrays.hpp"
#include "objectives/factorization/ratings.hpp"

namespace hamsi::bindings {

// Owns the arrays that the core's view points into.
class OwnedRatings {
 public:
  OwnedRatings(const Array<Code>& users, const Array<Code>& items, const Array<float>& values,
               const std::optional<Array<float>>& weights, Index user_count, Index item_count)
      : view_{.users = held_.indices(users, values.size()),
              .items = held_.indices(items, values.size()),
              .values = held_.vector(values, values.size()),
              .weights = weights ? held_.vector(*weights, values.size()) : std::span<const float>(),
              .user_count = user_count,
              .item_count = item_count} {
    const Range valid_counts{0, std::numeric_limits<Code>::max()};
    require(valid_counts.contains(user_count) && valid_counts.contains(item_count),
            "the number of users or items is out of range");
  }

  [[nodiscard]] const factorization::Ratings& view() const { return view_; }

 private:
  HeldArrays held_;
  factorization::Ratings view_;
};

}  // namespace hamsi::bindings
