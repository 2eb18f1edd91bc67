#pragma once

#include "support/range.hpp"
#include "support/simd.hpp"

namespace hamsi {

// The product of a (rows x depth) and a (depth x width) matrix that already lie in the cache.
//
// Eigen first repacks both, which costs as much as the arithmetic when one is a few dozen columns
// wide. This reads them in place, and hands the result over while it is still in registers.
template <class Vector>
struct Product {
  using Scalar = simd::Lane<Vector>;

  struct Left {
    const Scalar* data;
    Index row_stride;
    Index depth_stride;
  } left;
  struct Right {
    const Scalar* data;
    Index depth_stride;  // its columns are consecutive
  } right;
  Index rows;
  Index depth;
  Index width;  // a whole number of vectors

  // Calls take(row, column, vector) for each vector of the result.
  template <class Take>
  void for_each_vector(const Take& take) const {
    Index column = 0;
    if constexpr (simd::kNativeLanes == 16) {  // with 32 registers, not 16
      for (; column + 4 * kLanes <= width; column += 4 * kLanes) panel<6, 4>(column, take);
      for (; column + 2 * kLanes <= width; column += 2 * kLanes) panel<8, 2>(column, take);
    } else {
      for (; column + 2 * kLanes <= width; column += 2 * kLanes) panel<6, 2>(column, take);
    }
    if (column < width) panel<12, 1>(column, take);
  }

 private:
  static constexpr Index kLanes = simd::kLanes<Vector>;

  template <Index kRows, Index kVectors, class Take>
  void panel(Index column, const Take& take) const {
    Index row = 0;
    for (; row + kRows <= rows; row += kRows) block<kRows, kVectors>(row, column, take);
    for (; row + 4 <= rows; row += 4) block<4, kVectors>(row, column, take);
    for (; row + 2 <= rows; row += 2) block<2, kVectors>(row, column, take);
    if (row < rows) block<1, kVectors>(row, column, take);
  }

  template <Index kRows, Index kVectors, class Take>
  [[gnu::flatten]] void block(Index row, Index column, const Take& take) const {
    Vector sums[kRows][kVectors];
#pragma GCC unroll 32
    for (Index i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Vector{};
    const Scalar* scalars = left.data + row * left.row_stride;
    const Scalar* vectors = right.data + column;
    for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 32
      for (Index i = 0; i < kRows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] += scalars[i / kVectors * left.row_stride] *
                                            simd::load<Vector>(vectors + i % kVectors * kLanes);
      }
      scalars += left.depth_stride;
      vectors += right.depth_stride;
    }
#pragma GCC unroll 32
    for (Index i = 0; i < kRows * kVectors; ++i) {
      take(row + i / kVectors, column + i % kVectors * kLanes, sums[i / kVectors][i % kVectors]);
    }
  }
};

}  // namespace hamsi
