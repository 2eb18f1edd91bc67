#include "objectives/loss.hpp"

#include <Eigen/Core>
#include <algorithm>

#include "support/eigen_views.hpp"
#include "support/require.hpp"

namespace hamsi {
namespace {

constexpr Index kChunk = 256;

template <class Scalar>
using Chunk = Eigen::Array<Scalar, Eigen::Dynamic, 1, Eigen::ColMajor, kChunk>;

// A loss of the margin m = sign * score, with its first two derivatives by m.
template <class Scalar>
struct MarginTerms {
  Chunk<Scalar> value;
  Chunk<Scalar> slope;
  Chunk<Scalar> curvature;
};

template <class Scalar>
MarginTerms<Scalar> margin_terms(const Loss<Scalar>& loss, const Chunk<Scalar>& margins) {
  constexpr Scalar kZero = 0;
  constexpr Scalar kOne = 1;
  const auto indicator = [](const auto& condition) { return condition.template cast<Scalar>(); };
  if (loss.kind == LossKind::kLogistic) {
    // log(1 + exp(-m)), arranged so that no exponent is positive.
    const Chunk<Scalar> tail = (-margins.abs()).exp();
    const Chunk<Scalar> total = 1 + tail;
    const Chunk<Scalar> greater = total.inverse();
    // log1p(tail), by correcting for the rounding of the total: Eigen's is not vectorized.
    const Chunk<Scalar> softened = total.log() + (tail - (total - 1)) * greater;
    return {(-margins).max(kZero) + softened, -greater * tail.max(indicator(margins < 0)),
            tail * greater.square()};
  }
  const Chunk<Scalar> shortfall = (1 - margins).max(kZero);
  if (loss.kind == LossKind::kSquaredHinge) {
    return {shortfall.square(), -2 * shortfall, 2 * indicator(shortfall > 0)};
  }
  if (loss.smoothing == 0) return {shortfall, -indicator(shortfall > 0), 0 * shortfall};
  const auto width = static_cast<Scalar>(loss.smoothing);
  const Chunk<Scalar> along = ((1 - margins) / width + Scalar{0.5}).max(kZero).min(kOne);
  return {shortfall + width / 2 * along.min(1 - along).square(), -along,
          indicator(along.min(1 - along) > 0) / width};
}

// Replaces each score with replace(terms, signs, weights), one output and chunk of rows at a time.
template <class Scalar, class Replace>
void for_margins(const Loss<Scalar>& loss, ScoredRows<Scalar> rows, const Replace& replace) {
  const Index count = std::ssize(rows.classes);
  auto scores = columns(rows.scores, rows.stride, count);
  for_each_chunk({0, count}, kChunk, [&](Range chunk) {
    Chunk<Scalar> signs(chunk.size());
    for (Index output = 0; output < loss.outputs; ++output) {
      for (Index i = 0; i < chunk.size(); ++i)
        signs[i] = loss.sign(output, rows.classes[chunk.begin + i]);
      const auto transform = [&](auto&& mine) {
        mine = replace(margin_terms<Scalar>(loss, signs * mine), signs,
                       view(rows.weights, chunk).array());
      };
      if (rows.stride == 1) {  // Eigen vectorizes only what it knows to be contiguous.
        transform(view(rows.scores, chunk).array());
      } else {
        transform(scores.row(output).segment(chunk.begin, chunk.size()).transpose().array());
      }
    }
  });
  scores.bottomRows(rows.stride - loss.outputs).setZero();
}

// Replaces the scores with probabilities, and returns the weighted sum of -log p(class).
template <class Scalar>
double softmax(Index outputs, ScoredRows<Scalar> rows) {
  const Index count = std::ssize(rows.classes);
  double total = 0;
  for_each_chunk({0, count}, kChunk, [&](Range chunk) {
    Scalar* const first = rows.scores + chunk.begin * rows.stride;
    auto scores = columns(first, rows.stride, chunk.size()).array();
    Chunk<Scalar> own(chunk.size());
    for (Index i = 0; i < chunk.size(); ++i) {
      scores.col(i) -= scores.col(i).head(outputs).maxCoeff();  // so that no exponent is positive
      own[i] = scores(rows.classes[chunk.begin + i], i);
    }
    auto flat = view(first, {0, scores.size()}).array();
    flat = flat.exp();
    scores.bottomRows(rows.stride - outputs).setZero();
    const Chunk<Scalar> sums = scores.colwise().sum().transpose();
    for (Index i = 0; i < chunk.size(); ++i) scores.col(i) *= 1 / sums[i];
    total += (view(rows.weights, chunk).array() * (sums.log() - own)).sum();
  });
  return total;
}

}  // namespace

template <class Scalar>
void Loss<Scalar>::check(std::span<const std::int32_t> classes, Index targets) const {
  require(outputs >= (kind == LossKind::kSoftmax ? 2 : 1), "there are too few outputs");
  const Range known{0, std::max<Index>(2, outputs)};
  require(std::ranges::all_of(classes, [&](Index label) { return known.contains(label); }),
          "a class is out of range");
  require(targets == (kind == LossKind::kSquared ? std::ssize(classes) * outputs : 0),
          "the targets do not fit the loss");
}

template <class Scalar>
double Loss<Scalar>::differentiate(ScoredRows<Scalar> rows) const {
  if (kind == LossKind::kSquared) {
    const Index count = std::ssize(rows.weights);
    const auto weights = view(rows.weights, {0, count});
    auto scores = columns(rows.scores, rows.stride, count);
    auto errors = scores.topRows(outputs);
    errors -= columns(rows.targets, outputs, count);
    const double total = errors.colwise().squaredNorm().dot(weights) / 2;
    errors = errors * weights.asDiagonal();
    scores.bottomRows(rows.stride - outputs).setZero();
    return total;
  }
  if (kind == LossKind::kSoftmax) {
    const double total = softmax(outputs, rows);
    auto slopes = columns(rows.scores, rows.stride, std::ssize(rows.classes));
    for (Index row = 0; row < slopes.cols(); ++row) {
      slopes(rows.classes[row], row) -= 1;
      slopes.col(row) *= rows.weights[row];
    }
    return total;
  }
  double total = 0;
  for_margins(*this, rows, [&](const auto& terms, const auto& signs, const auto& weights) {
    total += (weights * terms.value).sum();
    return Chunk<Scalar>(weights * signs * terms.slope);
  });
  return total;
}

template <class Scalar>
void Loss<Scalar>::prepare_hessian(ScoredRows<Scalar> rows, std::span<Scalar> curvatures) const {
  const Range all{0, std::ssize(curvatures)};
  const auto prepared = columns(rows.scores, rows.stride, all.size()).array();
  auto means = view(curvatures, all).array();
  if (kind == LossKind::kSoftmax) {
    softmax(outputs, rows);
    means = (prepared * (1 - prepared)).colwise().sum().transpose();
  } else {
    for_margins(*this, rows,
                [](const auto& terms, const auto&, const auto&) { return terms.curvature; });
    means = prepared.row(0).transpose();
    for (Index output = 1; output < outputs; ++output) means += prepared.row(output).transpose();
  }
  means *= view(rows.weights, all).array() / static_cast<Scalar>(outputs);
}

template <class Scalar>
void Loss<Scalar>::apply_hessian(const Scalar* prepared, ScoredRows<Scalar> changes) const {
  const Index count = std::ssize(changes.weights);
  const auto diagonals = columns(prepared, changes.stride, count);
  auto result = columns(changes.scores, changes.stride, count);
  // Softmax's Hessian is diag(p) - p p'. The others' are diagonal.
  if (kind == LossKind::kSoftmax) {
    for (Index row = 0; row < count; ++row) {
      result.col(row).array() -= diagonals.col(row).dot(result.col(row));
    }
  }
  result = result.cwiseProduct(diagonals) * view(changes.weights, {0, count}).asDiagonal();
}

template struct Loss<float>;
template struct Loss<double>;

}  // namespace hamsi
