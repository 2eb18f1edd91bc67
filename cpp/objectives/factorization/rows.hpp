#pragma once

#include <span>

#include "support/range.hpp"

// Vectorized loops over consecutive padded rows of factors.
namespace hamsi::factorization {

// The sum of fraction * strength * |row|^2 / 2. Unless `gradient` is null, sets it to that sum's.
float penalize_rows(Index width, std::span<const float> strengths, float fraction,
                    const float* rows, float* gradient);

// Scales down each row that is longer than `longest`.
void limit_rows(Index width, Index count, float longest, float* rows);

}  // namespace hamsi::factorization
