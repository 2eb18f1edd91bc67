#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstdint>
#include <optional>
#include <span>

#include "support/random.hpp"
#include "support/range.hpp"
#include "support/require.hpp"
#include "support/sizes.hpp"

// python/hamsi/_native/core.pyi describes these bindings.
namespace hamsi::bindings {

namespace py = pybind11;

void bind_peers(py::module_& module);
void bind_data(py::module_& module);
void bind_objectives(py::module_& module);
void bind_solvers(py::module_& module);
void bind_factorization(py::module_& module);
void bind_serving(py::module_& module);
void bind_linear(py::module_& module);
void bind_network(py::module_& module);
void bind_footprints(py::module_& module);
// Call it once every class is bound.
void guard_instances(py::module_& module);

inline RandomKey key_of(std::optional<Index> number) {
  return number ? RandomKey(1).child(*number) : RandomKey();
}

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
void require_aligned(const T* data) {
  require(reinterpret_cast<std::uintptr_t>(data) % alignof(T) == 0, "an array is not aligned");
}

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  require(array.ndim() == 1, "expected a one-dimensional array");
  require_aligned(array.data());
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::span<const T> span_of(const Array<T>& array, Index size) {
  require(array.size() == size, "an array has the wrong length");
  return span_of(array);
}

template <class T>
Index columns_of(const Array<T>& matrix) {
  require(matrix.ndim() == 2 && matrix.shape(1) > 0, "expected a matrix");
  require_possible_shape(matrix.shape(0), matrix.shape(1));  // an empty one may be of any width
  return matrix.shape(1);
}

template <class T>
std::span<const T> rows_of(const Array<T>& matrix, Index rows, Index columns) {
  require(columns_of(matrix) == columns && matrix.shape(0) == rows, "a matrix has the wrong shape");
  require_aligned(matrix.data());
  return {matrix.data(), static_cast<std::size_t>(matrix.size())};
}

template <class T>
std::span<T> writable(Array<T>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

// Lets other Python threads run meanwhile.
template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release release;
  return work();
}

// A new array, filled by fill(span) without the GIL.
template <class T, class Fill>
Array<T> filled(Index size, const Fill& fill) {
  Array<T> array(size);
  without_gil([&, target = writable(array)] { fill(target); });
  return array;
}

}  // namespace hamsi::bindings
