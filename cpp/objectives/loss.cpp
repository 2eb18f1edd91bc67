#include "objectives/loss.hpp"

#include <Eigen/Core>
#include <algorithm>

#include "support/eigen_views.hpp"
#include "support/require.hpp"
#include "support/simd.hpp"

namespace hamsi {
namespace {

constexpr Index kChunk = 256;

template <class Scalar>
using Chunk = Eigen::Array<Scalar, Eigen::Dynamic, 1, Eigen::ColMajor, kChunk>;

// A loss of some margins m = sign * score, with its first two derivatives by m.
template <class Vector>
struct MarginTerms {
  Vector value;
  Vector slope;
  Vector curvature;
};

// Calls take(i, terms) for the vector of margins at each i. Unless kWithValues, the terms' values
// may be wrong.
template <bool kWithValues, class Scalar, class Take>
void for_each_term(const Loss<Scalar>& loss, const Chunk<Scalar>& margins, const Take& take) {
  using Vector = simd::Native<Scalar>;
  using Terms = MarginTerms<Vector>;
  const auto each = [&](const auto& terms_at) {
    for (Index i = 0; i < margins.size(); i += simd::kLanes<Vector>)
      take(i, terms_at(i, simd::load<Vector>(&margins[i])));
  };
  const auto positive_part = [](Vector value) { return value < 0 ? Vector{} : value; };
  const auto indicator = [](auto condition) { return condition ? Vector{} + 1 : Vector{}; };
  if (loss.kind == LossKind::kLogistic) {
    // log(1 + exp(-m)), arranged so that no exponent is positive.
    const Chunk<Scalar> tails = (-margins.abs()).exp();
    const Chunk<Scalar> logarithms = kWithValues ? Chunk<Scalar>((1 + tails).log()) : tails;
    return each([&](Index i, Vector margin) {
      const auto tail = simd::load<Vector>(&tails[i]);
      const Vector total = 1 + tail;
      const Vector greater = 1 / total;
      // log1p(tail), by correcting for the rounding of the total: Eigen's is not vectorized.
      const Vector softened = simd::load<Vector>(&logarithms[i]) + (tail - (total - 1)) * greater;
      return Terms{positive_part(-margin) + softened, margin < 0 ? -greater : -greater * tail,
                   tail * greater * greater};
    });
  }
  if (loss.kind == LossKind::kSquaredHinge) {
    return each([&](Index, Vector margin) {
      const Vector shortfall = positive_part(1 - margin);
      return Terms{shortfall * shortfall, -2 * shortfall, 2 * indicator(margin < 1)};
    });
  }
  if (loss.smoothing == 0) {
    return each([&](Index, Vector margin) {
      return Terms{positive_part(1 - margin), -indicator(margin < 1), {}};
    });
  }
  const auto width = static_cast<Scalar>(loss.smoothing);
  each([&](Index, Vector margin) {
    const Vector along = simd::at_most(positive_part((1 - margin) / width + Scalar{0.5}), 1);
    const Vector inside = along < 1 - along ? along : 1 - along;
    return Terms{positive_part(1 - margin) + width / 2 * inside * inside, -along,
                 indicator(inside > 0) / width};
  });
}

// One output's figures for a chunk of rows, padded to whole vectors with rows of no weight.
template <class Scalar>
struct MarginRows {
  Chunk<Scalar> weights;
  Chunk<Scalar> signs;
  Chunk<Scalar> margins;

  explicit MarginRows(std::span<const Scalar> given) {
    const Index size = round_up(std::ssize(given), simd::kLanes<simd::Native<Scalar>>);
    for (Chunk<Scalar>* each : {&weights, &signs, &margins}) {
      each->resize(size);
      simd::store(each->data() + size - simd::kLanes<simd::Native<Scalar>>, simd::Native<Scalar>{});
    }
    weights.head(given.size()) = view(given, {0, std::ssize(given)});
  }
};

// Replaces each vector of scores with replace(terms, signs, weights).
template <bool kWithValues, class Scalar, class Replace>
void for_margins(const Loss<Scalar>& loss, ScoredRows<Scalar> rows, const Replace& replace) {
  using Vector = simd::Native<Scalar>;
  const Index count = std::ssize(rows.classes);
  auto scores = columns(rows.scores, rows.stride, count).array();
  for_each_chunk({0, count}, kChunk, [&](Range chunk) {
    MarginRows<Scalar> own(chunk.of(rows.weights));
    Chunk<Scalar> results(own.margins.size());
    const auto transform = [&](auto&& mine) {
      own.margins.head(chunk.size()) = own.signs.head(chunk.size()) * mine;
      for_each_term<kWithValues>(loss, own.margins, [&](Index i, MarginTerms<Vector> terms) {
        simd::store(&results[i], replace(terms, simd::load<Vector>(&own.signs[i]),
                                         simd::load<Vector>(&own.weights[i])));
      });
      mine = results.head(chunk.size());
    };
    for (Index output = 0; output < loss.outputs; ++output) {
      for (Index i = 0; i < chunk.size(); ++i)
        own.signs[i] = loss.sign(output, rows.classes[chunk.begin + i]);
      if (rows.stride == 1) {  // Eigen vectorizes only what it knows to be contiguous.
        transform(view(rows.scores, chunk).array());
      } else {
        transform(scores.row(output).segment(chunk.begin, chunk.size()).transpose());
      }
    }
  });
  if (rows.stride > loss.outputs) scores.bottomRows(rows.stride - loss.outputs).setZero();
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
  simd::Native<Scalar> total{};
  for_margins<true>(*this, rows, [&](const auto& terms, auto signs, auto weights) {
    total += weights * terms.value;
    return weights * signs * terms.slope;
  });
  return simd::sum(total);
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
    for_margins<false>(*this, rows, [](const auto& terms, auto, auto) { return terms.curvature; });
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
