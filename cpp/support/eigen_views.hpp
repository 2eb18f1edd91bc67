#pragma once

#include <Eigen/Core>
#include <span>
#include <type_traits>

#include "support/range.hpp"

namespace hamsi {

// Eigen's view of a range of an array, read-only if the array is.
template <class T>
auto view(T* data, Range range) {
  using Vector = Eigen::Vector<std::remove_const_t<T>, Eigen::Dynamic>;
  using Viewed = std::conditional_t<std::is_const_v<T>, const Vector, Vector>;
  return Eigen::Map<Viewed>(data + range.begin, range.size());
}

template <class Array>
  requires requires(Array array) { array.data(); }
auto view(Array&& array, Range range) {
  return view(array.data(), range);
}

// The numbers of an Eigen vector or matrix.
template <class Matrix>
auto numbers_of(Matrix& matrix) {
  return std::span(matrix.data(), matrix.size());
}

// Consecutive rows of `width` numbers, as the columns of an Eigen matrix.
template <class T>
auto columns(T* data, Index width, Index count) {
  using Matrix = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic>;
  using Viewed = std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>;
  return Eigen::Map<Viewed>(data, width, count);
}

}  // namespace hamsi
