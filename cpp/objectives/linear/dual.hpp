#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "objectives/features.hpp"
#include "objectives/linear/settings.hpp"
#include "objectives/solver.hpp"

namespace hamsi::linear {

struct DualSettings {
  std::uint64_t seed;
};

// Coordinate descent on the dual of an SVM or of softmax regression. Its x comes from the dual
// variables, which start at zero, so it does not use the given start.
template <class Scalar>
std::unique_ptr<Solver<Scalar>> start_dual(Objective<Scalar>& objective,
                                           std::span<const Scalar> start,
                                           const DualSettings& settings);

// The bytes that the dual solver allocates, apart from its vectors of the size of x.
template <class Scalar>
double dual_bytes(const Features<Scalar>& features, const Settings& settings);

}  // namespace hamsi::linear
