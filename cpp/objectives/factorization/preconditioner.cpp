#include "objectives/factorization/preconditioner.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

#include "objectives/factorization/row_shape.hpp"
#include "support/eigen_views.hpp"
#include "support/product.hpp"

namespace hamsi::factorization {

namespace {

// These came from a search for the fastest fall of the training objective, on five sets of ratings
// at ranks 8 to 96. Halving or doubling any of them changes little.
constexpr double kPaddingAtRank32 =
    80;  // a few ratings curve a row far more than their number says
constexpr double kBiasPadding = 5;
constexpr double kFactorGain = 0.8;
constexpr double kBiasGain = 0.3;
constexpr double kPenaltyInRidge = 0.4;
constexpr double kMinRidge = 0.02;

// With 16, the objective fell as fast as under the whole inverse; with 4, a little slower.
constexpr Index kDirections = 16;

// Orthonormal columns near the leading eigenvectors, by subspace iteration.
Eigen::MatrixXd leading_directions(const Eigen::MatrixXd& gram, Index count) {
  constexpr int kRounds = 3;
  Eigen::MatrixXd basis = Eigen::MatrixXd::Identity(gram.rows(), count);
  for (int round = 0; round < kRounds && count < gram.rows(); ++round) {
    basis = gram * basis;
    (basis.transpose() * basis).llt().matrixU().solveInPlace<Eigen::OnTheRight>(basis);
  }
  return basis;
}

}  // namespace

Preconditioner::Preconditioner(const Layout& layout, const Counts& counts, const PenaltyRule& rule)
    : layout_(layout) {
  const double total = counts.total_weight;
  const double mean_weight = counts.mean_weight;
  const double padding =
      mean_weight * kPaddingAtRank32 * std::sqrt(static_cast<double>(layout.rank) / 32);
  const Eigen::ArrayXd weights = view(counts.row_weights, {0, layout.rows()});
  row_shares_ = (weights / total).cast<float>();
  factor_gains_ = (kFactorGain * total / (weights + padding)).cast<float>();
  bias_gains_ =
      (kBiasGain * total / (weights + rule.bias + mean_weight * kBiasPadding)).cast<float>();
  for (int side = 0; side < 2; ++side) {
    const double typical = total / static_cast<double>(side == 0 ? counts.users : layout.items);
    ridges_[side] = kPenaltyInRidge * rule.factors(typical) / typical + kMinRidge;
    const Index directions = std::min(layout.width(), kDirections);
    inverses_[side].basis.setZero(layout.rank, directions);
    inverses_[side].correction.setZero(directions, layout.width());
  }
}

Eigen::MatrixXd Preconditioner::gram(const float* x, Range side, const Team& team) const {
  constexpr Index kChunk = 128;
  const Index width = layout_.width();
  const Eigen::MatrixXf zero = Eigen::MatrixXf::Zero(width, width);
  const auto partial = [&](int part) {
    Eigen::MatrixXf sum = zero;
    Eigen::MatrixXf weighted(width, kChunk);
    for_each_chunk(side.share(part, team.parts()), kChunk, [&](Range rows) {
      const float* factors = x + rows.begin * width;
      weighted.leftCols(rows.size()) =
          columns(factors, width, rows.size()) * view(row_shares_, rows).asDiagonal();
      with_row_shape(width, [&]<class Shape>(Shape) {
        const Product<typename Shape::Vector> product{
            {factors, 1, width}, {weighted.data(), width}, layout_.rank, rows.size(), width};
        product.for_each_vector([&](Index row, Index lane, auto value) {
          simd::store(&sum(lane, row), Shape::load(&sum(lane, row)) + value);
        });
      });
    });
    return sum;
  };
  return team.sum(zero, partial).cast<double>();
}

// With C = G + ridge: V (V'CV)^-1 V' + rest (I - VV'), positive definite however rough V is.
void Preconditioner::Inverse::approximate(Eigen::MatrixXd gram, double ridge) {
  const Index rank = gram.rows();
  const Index count = std::min(rank, kDirections);
  // This outweighs the rounding in G, however large the factors are.
  gram.diagonal().array() += 1e-5 * (gram.trace() + ridge);
  const Eigen::MatrixXd leading = leading_directions(gram, count);
  gram.diagonal().array() += ridge;
  const Eigen::MatrixXd within = leading.transpose() * gram * leading;
  const auto others = static_cast<double>(rank - count);
  const double outside = others > 0 ? others / (gram.trace() - within.trace()) : 0;
  basis.leftCols(count) = leading.cast<float>();
  correction.topLeftCorner(count, rank) =
      (within.llt().solve(leading.transpose()) - outside * leading.transpose()).cast<float>();
  rest = static_cast<float>(outside);
}

void Preconditioner::update(const float* x, const Team& team) {
  const Index rank = layout_.rank;
  for (int side = 0; side < 2; ++side) {
    const Range others =
        side == 0 ? team.peers().share_of(layout_.item_rows()) : layout_.user_rows();
    Eigen::MatrixXd curvature = gram(x, others, team).topLeftCorner(rank, rank);
    team.peers().sum(numbers_of(curvature));
    inverses_[side].approximate(std::move(curvature), ridges_[side]);
  }
}

void Preconditioner::apply(Range tile, const float* input, float* output) const {
  const Range rows = layout_.rows_of(tile);
  if (layout_.holds_biases(tile)) {
    const Range all{0, tile.size()};
    view(output, all) = view(input, all).cwiseProduct(view(bias_gains_, rows));
    return;
  }
  constexpr Index kChunk = 48;
  const Index width = layout_.width();
  const Inverse& inverse = inverses_[rows.begin < layout_.users ? 0 : 1];
  const Index directions = inverse.basis.cols();
  alignas(64) std::array<float, kChunk * kDirections>
      along;  // NOLINT(*-member-init): written first
  with_row_shape(width, [&]<class Shape>(Shape) {
    using Multiply = Product<typename Shape::Vector>;
    for_each_chunk({0, rows.size()}, kChunk, [&](Range chunk) {
      const float* source = input + chunk.begin * width;
      float* target = output + chunk.begin * width;
      const float* gains = factor_gains_.data() + rows.begin + chunk.begin;
      const float rest = inverse.rest;
      const Multiply project{{source, width, 1},
                             {inverse.basis.data(), directions},
                             chunk.size(),
                             layout_.rank,
                             directions};
      project.for_each_vector([&](Index row, Index lane, auto value) {
        simd::store(along.data() + row * directions + lane, value);
      });
      const Multiply expand{{along.data(), directions, 1},
                            {inverse.correction.data(), width},
                            chunk.size(),
                            directions,
                            width};
      expand.for_each_vector([=](Index row, Index lane, auto value) {
        const Index at = row * width + lane;
        simd::store(target + at, gains[row] * (value + rest * Shape::load(source + at)));
      });
    });
  });
}

}  // namespace hamsi::factorization
