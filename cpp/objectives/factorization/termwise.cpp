#include "objectives/factorization/termwise.hpp"

#include <algorithm>

#include "objectives/factorization/row_shape.hpp"
#include "support/eigen_views.hpp"

namespace hamsi::factorization {
namespace {

// These suit seven sets of ratings at rank 32, and the four of them tried at ranks 4 to 512.
constexpr float kGainAtOneRating = 7.6F;
constexpr float kPadding = 30;
constexpr float kBiasShare = 0.25F;

}  // namespace

TermwiseSteps::TermwiseSteps(const Layout& layout, const Counts& counts, Units units,
                             const PenaltyRule& rule, bool precondition)
    : layout_(layout),
      rule_(rule.for_weights_over(units.mean_weight)),
      gains_(Eigen::VectorXf::Ones(layout.rows())) {
  // Without biases the factors carry the mean, and so are curved too steeply for longer steps.
  if (!precondition || !layout.biases) return;
  const auto row_weights =
      (view(counts.row_weights, {0, layout.rows()}) / units.mean_weight).cast<float>().array();
  gains_ = kGainAtOneRating * ((1 + kPadding) / (row_weights + kPadding)).sqrt();
  highest_gain_ = gains_.maxCoeff();
  bias_share_ = kBiasShare;
}

void TermwiseSteps::shrink(Range tile, double step, double share, float* x) const {
  const Range rows = layout_.rows_of(tile);
  if (layout_.holds_biases(tile)) {
    const auto pull = static_cast<float>(step * share * rule_.bias * bias_share_);
    view(x, tile).array() /= 1 + pull * view(gains_, rows).array();
    return;
  }
  const auto pull = static_cast<float>(step * share * rule_.per_row);
  with_row_shape(layout_.width(), [&]<class Shape>(Shape shape) {
    for (Index row = rows.begin; row < rows.end; ++row)
      shape.scale(x + row * shape.width(), 1 / (1 + pull * gains_[row]));
  });
}

Descent TermwiseSteps::descent(double step) const {
  // A heavy weight must not carry a prediction past its rating.
  const float longest = std::max(static_cast<float>(step) * highest_gain_, 0.2F);
  return {static_cast<float>(step), gains_.data(), bias_share_, longest,
          static_cast<float>(rule_.per_rating)};
}

}  // namespace hamsi::factorization
