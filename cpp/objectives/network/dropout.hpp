#pragma once

#include <span>

#include "support/random.hpp"
#include "support/range.hpp"

namespace hamsi::network {

// Multiplies some of one example's units by their mask: 0 with the probability `rate`, and
// otherwise 1 / (1 - rate), so that prediction needs no scaling. The mask depends only on the key,
// the example and the unit, and so not on the batch or the threads.
void apply_dropout(float rate, RandomKey key, Index example, Index first_unit,
                   std::span<float> values);

}  // namespace hamsi::network
