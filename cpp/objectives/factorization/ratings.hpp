#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/id_index.hpp"
#include "support/range.hpp"
#include "support/team.hpp"

namespace hamsi::factorization {

// A view of the columns of a table of ratings.
struct Ratings {
  std::span<const Code> users;
  std::span<const Code> items;
  std::span<const float> values;
  std::span<const float> weights;  // empty if every weight is 1
  Index user_count = 0;
  Index item_count = 0;
  std::shared_ptr<const void> owner = nullptr;  // keeps the columns alive, if it is set

  [[nodiscard]] Index size() const { return std::ssize(values); }
  [[nodiscard]] bool weighted() const { return !weights.empty(); }
};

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

// Counts and totals over the ratings of all processes, which share their items and have no user in
// common. Rows number this process's users first, and then the items.
struct Counts {
  std::vector<Index> row_counts;  // of this process's ratings alone
  std::vector<double> row_weights;
  Index ratings = 0;
  Index users = 0;
  double total_weight = 0;
  double mean_weight = 0;
  double mean = 0;
  double deviation = 0;
  float lowest = 0;
  float highest = 0;
};

// Also checks every code, so that the kernels need not.
Counts count_ratings(const Ratings& ratings, const Team& team);

}  // namespace hamsi::factorization
