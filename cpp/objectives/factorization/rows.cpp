#include "objectives/factorization/rows.hpp"

#include <cmath>

#include "objectives/factorization/row_shape.hpp"

namespace hamsi::factorization {

float penalize_rows(Index width, std::span<const float> strengths, float fraction,
                    const float* rows, float* gradient) {
  return with_row_shape(width, [=]<class Shape>(Shape shape) {
    typename Shape::Vector total{};
    for (Index row = 0; row < std::ssize(strengths); ++row) {
      const float strength = fraction * strengths[row];
      typename Shape::Vector squares{};
      for (Index lane = 0; lane < shape.width(); lane += Shape::kLanes) {
        const Index at = row * shape.width() + lane;
        const auto factors = Shape::load(rows + at);
        squares += factors * factors;
        if (gradient != nullptr) simd::store(gradient + at, strength * factors);
      }
      total += strength * squares;
    }
    return simd::sum(total) / 2;
  });
}

void limit_rows(Index width, Index count, float longest, float* rows) {
  with_row_shape(width, [=]<class Shape>(Shape shape) {
    for (float* row = rows; row < rows + count * shape.width(); row += shape.width()) {
      const float squared_length = shape.dot(row, row);
      if (squared_length <= longest * longest) continue;
      shape.scale(row, longest / std::sqrt(squared_length));
    }
  });
}

}  // namespace hamsi::factorization
