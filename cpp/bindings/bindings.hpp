#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstdint>
#include <span>

#include "support/range.hpp"
#include "support/require.hpp"

// python/hamsi/_native/core.pyi describes these bindings.
namespace hamsi::bindings {

namespace py = pybind11;

void bind_data(py::module_& module);
void bind_objectives(py::module_& module);
void bind_solvers(py::module_& module);
void bind_factorization(py::module_& module);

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

// A new array, filled by fill(span) while other Python threads run.
template <class T, class Fill>
Array<T> filled(Index size, const Fill& fill) {
  Array<T> array(size);
  const std::span<T> target(array.mutable_data(), size);
  {
    const py::gil_scoped_release release;
    fill(target);
  }
  return array;
}

}  // namespace hamsi::bindings
