#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "bindings/bindings.hpp"

namespace hamsi::bindings {

// The arrays that an object of the core goes on reading after the call that passed them. The spans
// that this returns stay valid while it lives, whatever becomes of the arrays' shapes and types.
class HeldArrays {
 public:
  template <class T>
  std::span<const T> vector(const Array<T>& array, Index size) {
    pin(array);
    return span_of(array, size);
  }

  template <class T>
  std::span<const T> matrix(const Array<T>& array, Index rows, Index columns) {
    pin(array);
    return rows_of(array, rows, columns);
  }

  // Kernels trust indices that were checked once, so those that could still change are copied.
  template <class T>
  std::span<const T> indices(const Array<T>& array, Index size) {
    const auto is_writable = [](const py::array& link) { return link.writeable(); };
    if (std::ranges::none_of(with_bases(array), is_writable)) return vector(array, size);
    return vector(Array<T>(size, span_of(array, size).data()), size);
  }

 private:
  static std::vector<py::array> with_bases(const py::array& array) {
    std::vector<py::array> chain{array};
    while (chain.back().base() && py::isinstance<py::array>(chain.back().base())) {
      chain.emplace_back(chain.back().base());
    }
    return chain;
  }

  // NumPy will not resize an array that has a weak reference, even under refcheck=False.
  void pin(const py::array& array) {
    references_.push_back(array);
    references_.push_back(py::weakref(py::handle(with_bases(array).back())));
  }

  std::vector<py::object> references_;
};

}  // namespace hamsi::bindings
