#pragma once

#include <cstddef>

namespace hamsi {

// An estimate of the bytes that a fit will allocate in one process, made before it takes any. Bytes
// are counted in double, so that no size can overflow.
struct Footprint {
  double vector;     // one vector of parameters; the solver says how many it holds
  double workspace;  // all else that is kept for the rows and the columns
};

// The bytes of an array of T with these extents.
template <class T = std::byte>
double bytes_of(auto... extents) {
  return (static_cast<double>(sizeof(T)) * ... * static_cast<double>(extents));
}

}  // namespace hamsi
