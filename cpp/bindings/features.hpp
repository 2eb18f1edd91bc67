#pragma once

#include "bindings/held_arrays.hpp"
#include "objectives/features.hpp"

namespace hamsi::bindings {

// A view of features, with the arrays that it points into. An objective keeps its features alive,
// and so leaves its other arrays with them.
template <class Scalar>
struct OwnedFeatures {
  HeldArrays held;
  Features<Scalar> view;
  Index rows = 0;
  Index columns = 0;
};

}  // namespace hamsi::bindings
