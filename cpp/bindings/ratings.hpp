#pragma once

#include <limits>
#include <optional>

#include "bindings/bindings.hpp"
#include "objectives/factorization/ratings.hpp"

namespace hamsi::bindings {

// Owns the arrays that the core's view points into.
struct OwnedRatings {
  Array<Code> users;
  Array<Code> items;
  Array<float> values;
  std::optional<Array<float>> weights;
  Index user_count;
  Index item_count;

  [[nodiscard]] factorization::Ratings view() const {
    const Index size = values.size();
    const Range valid_counts{0, std::numeric_limits<Code>::max()};
    require(valid_counts.contains(user_count) && valid_counts.contains(item_count),
            "the number of users or items is out of range");
    return {.users = span_of(users, size),
            .items = span_of(items, size),
            .values = span_of(values),
            .weights = weights ? span_of(*weights, size) : std::span<const float>(),
            .user_count = user_count,
            .item_count = item_count};
  }
};

}  // namespace hamsi::bindings
