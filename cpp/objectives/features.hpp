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

template <class Scalar>
bool is_dense(const Features<Scalar>& features) {
  return std::holds_alternative<DenseRows<Scalar>>(features);
}

template <class Scalar>
Index row_count(const Features<Scalar>& features) {
  return std::visit([](const auto& x) { return x.rows; }, features);
}

template <class Scalar>
Index column_count(const Features<Scalar>& features) {
  return std::visit([](const auto& x) { return x.columns; }, features);
}

// Whether the rows are dense, and have at least twice as many columns as there are rows.
template <class Scalar>
bool is_wide(const Features<Scalar>& features) {
  return is_dense(features) && 2 * row_count(features) <= column_count(features);
}

}  // namespace hamsi
