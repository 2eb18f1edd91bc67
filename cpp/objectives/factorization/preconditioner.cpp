#include "objectives/factorization/preconditioner.hpp"

#include <Eigen/Cholesky>
#include <cmath>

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

}  // namespace

Preconditioner::Preconditioner(const Layout& layout, const Census& census, const PenaltyRule& rule)
    : layout_(layout) {
  const double total = census.total_weight;
  const double mean_weight = census.mean_weight;
  const double padding =
      mean_weight * kPaddingAtRank32 * std::sqrt(static_cast<double>(layout.rank) / 32);
  const Eigen::ArrayXd weights = view(census.row_weights, {0, layout.rows()});
  row_shares_ = (weights / total).cast<float>();
  factor_gains_ = (kFactorGain * total / (weights + padding)).cast<float>();
  bias_gains_ =
      (kBiasGain * total / (weights + rule.bias + mean_weight * kBiasPadding)).cast<float>();
  for (int side = 0; side < 2; ++side) {
    const double typical = total / static_cast<double>(side == 0 ? census.users : layout.items);
    ridges_[side] = kPenaltyInRidge * rule.factors(typical) / typical + kMinRidge;
    inverses_[side].setZero(layout.width(), layout.width());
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

void Preconditioner::update(const float* x, const Team& team) {
  const Index rank = layout_.rank;
  const auto identity = Eigen::MatrixXd::Identity(rank, rank);
  for (int side = 0; side < 2; ++side) {
    const Range others =
        side == 0 ? team.peers().share_of(layout_.item_rows()) : layout_.user_rows();
    Eigen::MatrixXd curvature = gram(x, others, team).topLeftCorner(rank, rank);
    team.peers().sum(numbers_of(curvature));
    // The second term outweighs the rounding in G, however large the factors are.
    curvature.diagonal().array() += ridges_[side] + 1e-5 * curvature.trace();
    inverses_[side].topLeftCorner(rank, rank) = curvature.llt().solve(identity).cast<float>();
  }
}

void Preconditioner::apply(Range tile, const float* input, float* output) const {
  const Range rows = layout_.rows_of(tile);
  if (layout_.holds_biases(tile)) {
    const Range all{0, tile.size()};
    view(output, all) = view(input, all).cwiseProduct(view(bias_gains_, rows));
    return;
  }
  const Index width = layout_.width();
  const float* inverse = inverses_[rows.begin < layout_.users ? 0 : 1].data();
  const float* gains = factor_gains_.data() + rows.begin;
  with_row_shape(width, [&]<class Shape>(Shape) {
    const Product<typename Shape::Vector> product{
        {input, width, 1}, {inverse, width}, rows.size(), layout_.rank, width};
    product.for_each_vector([=](Index row, Index lane, auto value) {
      simd::store(output + row * width + lane, gains[row] * value);
    });
  });
}

}  // namespace hamsi::factorization
