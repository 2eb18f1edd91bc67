#include "objectives/factorization/row_solve.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "objectives/factorization/row_shape.hpp"

namespace hamsi::factorization {
namespace {

using simd::Float4;

constexpr float kRelativeResidual = 1e-5F;

// A row of factors together with its bias.
template <class Shape>
struct Unknowns {
  Shape shape;
  float* factors;
  float bias;

  [[nodiscard]] float dot(const Unknowns& other) const {
    return shape.dot(factors, other.factors) + bias * other.bias;
  }
  // this = keep * this + scale * other
  void blend(float keep, float scale, const Unknowns& other) {
    for (Index lane = 0; lane < shape.width(); lane += Shape::kLanes) {
      simd::store(factors + lane,
                  keep * Shape::load(factors + lane) + scale * Shape::load(other.factors + lane));
    }
    bias = keep * bias + scale * other.bias;
  }
  // this = other, with the factors and the bias each scaled
  void assign(float factor_scale, float bias_scale, const Unknowns& other) {
    for (Index lane = 0; lane < shape.width(); lane += Shape::kLanes) {
      simd::store(factors + lane, factor_scale * Shape::load(other.factors + lane));
    }
    bias = bias_scale * other.bias;
  }
};

// Adds the sum over the ratings of weight * slope(entries, v . z) * v to `total`, where v is a
// fixed row followed by a 1 for the bias.
template <class Shape, class Slope>
[[gnu::flatten]] void add_weighted_rows(FixedSide fixed, RowRatings ratings,
                                        const Unknowns<Shape>& z, const Slope& slope,
                                        Unknowns<Shape>& total) {
  const Shape shape = z.shape;
  const Index count = std::ssize(ratings.entries);
  Float4 bias_sums{};
  const auto add_quad = [&](const Entry* entries, Float4 weights) {
    const auto row = [&](Index j) { return fixed.factors + entries[j].item * shape.width(); };
    const std::array<const float*, kQuad> rows{row(0), row(1), row(2), row(3)};
    const Float4 slopes = weights * slope(entries, shape.dots(z.factors, rows) + z.bias);
    bias_sums += slopes;
    for (Index lane = 0; lane < shape.width(); lane += Shape::kLanes) {
      auto sum = slopes[0] * Shape::load(rows[0] + lane);
      for (Index j = 1; j < kQuad; ++j) sum += slopes[j] * Shape::load(rows[j] + lane);
      simd::store(total.factors + lane, Shape::load(total.factors + lane) + sum);
    }
  };
  Index first = 0;
  for (; first + kQuad <= count; first += kQuad) {
    add_quad(&ratings.entries[first], ratings.weights != nullptr
                                          ? simd::load<Float4>(ratings.weights + first)
                                          : Float4{1, 1, 1, 1});
  }
  if (first < count) {
    std::array<Entry, kQuad> rest{};
    Float4 weights{};
    for (Index j = 0; j < kQuad; ++j) {
      rest[j] = ratings.entries[std::min(first + j, count - 1)];
      if (first + j < count)
        weights[j] = ratings.weights != nullptr ? ratings.weights[first + j] : 1;
    }
    add_quad(rest.data(), weights);
  }
  if (fixed.biases != nullptr) total.bias += simd::sum(bias_sums);
}

struct Weights {
  double all = 0;
  double settled = 0;
};

Weights total_weights(RowRatings ratings) {
  const auto settled = [](const Entry& entry) { return std::isnan(entry.value); };
  if (ratings.weights == nullptr) {
    return {static_cast<double>(ratings.entries.size()),
            static_cast<double>(std::ranges::count_if(ratings.entries, settled))};
  }
  Weights total;
  for (std::size_t i = 0; i < ratings.entries.size(); ++i) {
    total.all += ratings.weights[i];
    if (settled(ratings.entries[i])) total.settled += ratings.weights[i];
  }
  return total;
}

}  // namespace

RowSolver::RowSolver(Index width, const PenaltyRule& rule)
    : width_(width), rule_(rule), work_(3 * width) {}

void RowSolver::solve(FixedSide fixed, RowRatings ratings, Index max_steps, float* row,
                      float* bias) {
  const Weights weights = total_weights(ratings);
  const auto factor_penalty = static_cast<float>(rule_.factors(weights.all));
  const auto bias_penalty = static_cast<float>(rule_.bias);
  // The settled ratings' slopes cancel the slope of the penalty that came with them.
  const bool resumed = weights.settled > 0;
  const float new_factor_penalty =
      resumed ? factor_penalty - static_cast<float>(rule_.factors(weights.settled))
              : factor_penalty;

  const auto error = [&](const Entry* entries, Float4 predictions) {
    const auto target = [&](Index j) {
      return entries[j].value - (fixed.biases != nullptr ? fixed.biases[entries[j].item] : 0);
    };
    const Float4 targets{target(0), target(1), target(2), target(3)};
    return simd::is_number(targets) ? predictions - targets : Float4{};
  };
  const auto identity = [](const Entry*, Float4 products) { return products; };

  with_row_shape(width_, [&]<class Shape>(Shape shape) {
    Unknowns<Shape> z{shape, row, bias != nullptr ? *bias : 0};
    Unknowns<Shape> gradient{shape, work_.data(), 0};
    Unknowns<Shape> direction{shape, work_.data() + width_, 0};
    Unknowns<Shape> curved{shape, work_.data() + 2 * width_, 0};
    gradient.assign(new_factor_penalty, resumed ? 0 : bias_penalty, z);
    add_weighted_rows(fixed, ratings, z, error, gradient);
    direction.assign(-1, -1, gradient);
    float squared = gradient.dot(gradient);
    const float small = squared * kRelativeResidual * kRelativeResidual;
    for (Index step = 0; step < max_steps && squared > small; ++step) {
      curved.assign(factor_penalty, bias_penalty, direction);
      add_weighted_rows(fixed, ratings, direction, identity, curved);
      const float curvature = direction.dot(curved);
      // Without a penalty some directions are flat, and what is left along them is rounding.
      if (!(curvature >
            kRelativeResidual * direction.dot(direction) * static_cast<float>(weights.all)))
        break;
      z.blend(1, squared / curvature, direction);
      gradient.blend(1, squared / curvature, curved);
      const float previous = std::exchange(squared, gradient.dot(gradient));
      direction.blend(squared / previous, -1, gradient);
    }
    if (bias != nullptr) *bias = z.bias;
  });
}

}  // namespace hamsi::factorization
