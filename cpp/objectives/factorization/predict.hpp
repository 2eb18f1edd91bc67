#pragma once

#include <span>

#include "data/id_index.hpp"
#include "support/range.hpp"
#include "support/team.hpp"

namespace hamsi::factorization {

// The users or the items of a fitted model, in the ratings' units and without padding.
struct Side {
  const float* factors;
  const float* biases;
  Index count;
};

struct Model {
  Side users;
  Side items;
  Index rank;
  float mean;
};

// A code that is out of range stands for an unknown user or item, which adds nothing to the mean.
void predict(const Model& model, std::span<const Code> users, std::span<const Code> items,
             std::span<float> predictions, const Team& team);

}  // namespace hamsi::factorization
