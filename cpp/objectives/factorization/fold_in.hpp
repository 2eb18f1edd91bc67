#pragma once

#include <span>

#include "data/item_lists.hpp"
#include "objectives/factorization/penalty.hpp"
#include "objectives/factorization/predict.hpp"
#include "objectives/factorization/ratings.hpp"

namespace hamsi::factorization {

// What a fit must remember in order to solve more rows under the same objective.
struct FoldInRule {
  PenaltyRule penalty;
  bool biases;
  double scale;
  double mean_weight;
};

// Fits some rows to new ratings, with the model's items fixed. To fit items, swap the sides.
//
// `ratings.users` number the rows of `factors` and `biases`, which hold the rows as they are now
// and are overwritten. `earlier` lists the items that each row was already fitted to.
void fold_in(const Model& model, const FoldInRule& rule, const Ratings& ratings, ItemLists earlier,
             std::span<float> factors, std::span<float> biases, const Team& team);

}  // namespace hamsi::factorization
