#pragma once

#include <span>

#include "objectives/linear/objective.hpp"

namespace hamsi::linear {

// Takes a step of SGD on each of these rows, in the order that the key draws. Returns the sum of
// the losses that the rows had just before their steps.
template <class Scalar>
double descend_by_row(const LinearObjective<Scalar>& objective, std::span<const Index> rows,
                      RandomKey key, double step, std::span<Scalar> x);

}  // namespace hamsi::linear
