#pragma once

#include "bindings/bindings.hpp"
#include "objectives/features.hpp"

namespace hamsi::bindings {

// A view of features, with the arrays that it points into.
template <class Scalar>
struct OwnedFeatures {
  Features<Scalar> view;
  Index rows;
  py::object arrays;
};

}  // namespace hamsi::bindings
