#pragma once

#include <memory>
#include <span>

#include "objectives/factorization/objective.hpp"
#include "objectives/solver.hpp"

namespace hamsi::factorization {

struct AlsSettings {
  Index steps;
};

// Alternating least squares: an epoch improves every user's row with the items fixed, and then
// every item's.
std::unique_ptr<Solver<float>> start_als(Objective<float>& objective, std::span<const float> start,
                                         const AlsSettings& settings);

}  // namespace hamsi::factorization
