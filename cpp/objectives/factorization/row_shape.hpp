#pragma once

#include <algorithm>
#include <array>

#include "support/range.hpp"
#include "support/simd.hpp"

namespace hamsi::factorization {

// A row of factors as whole vectors. With a fixed width the loops over a row unroll, and the row
// stays in registers. A width of 0 stands for any multiple of 16.
template <int kWidth>
struct RowShape {
  static constexpr int kLanes =
      kWidth == 0 ? simd::kNativeLanes : std::min(kWidth, simd::kNativeLanes);
  using Vector = simd::Floats<kLanes>;

  Index runtime_width;

  [[nodiscard]] Index width() const { return kWidth == 0 ? runtime_width : kWidth; }
  static Vector load(const float* source) { return simd::load<Vector>(source); }

  void scale(float* row, float factor) const {
    for (Index lane = 0; lane < width(); lane += kLanes)
      simd::store(row + lane, factor * load(row + lane));
  }

  [[nodiscard]] float dot(const float* left, const float* right) const {
    Vector products{};
    for (Index lane = 0; lane < width(); lane += kLanes) {
      products += load(left + lane) * load(right + lane);
    }
    return simd::sum(products);
  }

  [[nodiscard]] simd::Float4 dots(const float* left, const auto& four_rows) const {
    std::array<Vector, 4> products{};
    for (Index lane = 0; lane < width(); lane += kLanes) {
      const Vector shared = load(left + lane);
      for (int j = 0; j < 4; ++j) products[j] += shared * load(four_rows[j] + lane);
    }
    return simd::sum_each(products[0], products[1], products[2], products[3]);
  }
};

// Returns body(shape) for the shape of rows of this padded width.
template <class Body>
auto with_row_shape(Index width, const Body& body) {
  switch (width) {
    case 4:
      return body(RowShape<4>{width});
    case 8:
      return body(RowShape<8>{width});
    case 16:
      return body(RowShape<16>{width});
    case 32:
      return body(RowShape<32>{width});
    case 64:
      return body(RowShape<64>{width});
    default:
      return body(RowShape<0>{width});
  }
}

}  // namespace hamsi::factorization
