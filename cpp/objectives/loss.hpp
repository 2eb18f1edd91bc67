#pragma once

#include <cstdint>
#include <span>

#include "support/range.hpp"

namespace hamsi {

enum class LossKind : std::uint8_t { kHinge, kSquaredHinge, kLogistic, kSoftmax, kSquared };

// Some examples' scores, one row each, with their classes and weights.
template <class Scalar>
struct ScoredRows {
  Scalar* scores;
  Index stride;
  std::span<const std::int32_t> classes;
  std::span<const Scalar> weights;
  const Scalar* targets = nullptr;  // for the squared loss, a packed row for each example
};

// A loss on `outputs` scores. The squared loss is half the squared distance to the targets, and has
// no Hessian here. The others classify. With one output, class 1 is the positive one. With
// more, every loss but softmax is the sum of one class against the rest.
//
// The lanes of a row past its outputs are padding, and come back as zeros.
template <class Scalar>
struct Loss {
  LossKind kind;
  Index outputs;
  // The hinge's corner is rounded by a parabola over this width of margins.
  double smoothing = 0;

  // Throws unless these classes, and this many targets, suit the loss.
  void check(std::span<const std::int32_t> classes, Index targets) const;

  // Returns the weighted sum of the losses, and replaces the scores with its derivatives.
  [[nodiscard]] double differentiate(ScoredRows<Scalar> rows) const;

  // Replaces the scores with what `apply_hessian` needs of them, and sets each row's curvature: the
  // weighted mean of its Hessian's diagonal.
  void prepare_hessian(ScoredRows<Scalar> rows, std::span<Scalar> curvatures) const;

  // Multiplies changes in the scores by their rows' weighted Hessians.
  void apply_hessian(const Scalar* prepared, ScoredRows<Scalar> changes) const;

  // +1 if this output should be high for this class, else -1.
  [[nodiscard]] Scalar sign(Index output, std::int32_t label) const {
    return label == (outputs == 1 ? 1 : output) ? 1 : -1;
  }
};

}  // namespace hamsi
