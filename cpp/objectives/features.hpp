#pragma once

#include <cstdint>
#include <variant>

#include "support/range.hpp"

namespace hamsi {

// A caller's matrix of examples, read in place.
template <class Scalar>
struct DenseRows {
  const Scalar* values;
  Index rows;
  Index columns;
};

// Compressed rows. `starts` has been checked; `indices` has not.
template <class Scalar, class Position>
struct SparseRows {
  const Scalar* values;
  const Position* indices;
  const Position* starts;
  Index rows;
  Index columns;
};

template <class Scalar>
using Features = std::variant<DenseRows<Scalar>, SparseRows<Scalar, std::int32_t>,
                              SparseRows<Scalar, std::int64_t>>;

}  // namespace hamsi
