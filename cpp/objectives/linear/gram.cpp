#include "objectives/linear/gram.hpp"

#include <algorithm>
#include <cmath>

#include "support/eigen_views.hpp"

namespace hamsi::linear {

template <class Scalar>
double Gram<Scalar>::bytes(const Features<Scalar>& features, const Settings& settings) {
  constexpr Index kMostRows = 2048;  // The products cost as much as a sweep for every 125 rows.
  const Index rows = row_count(features);
  const bool affordable = is_wide(features) && settings.loss != LossKind::kSoftmax &&
                          rows <= std::min<Index>(settings.outputs, 2) * kMostRows;
  return affordable ? bytes_of<float>(rows, round_up(rows, simd::kNativeLanes)) : 0;
}

template <class Scalar>
bool Gram<Scalar>::suits(const LinearObjective<Scalar>& objective) {
  // Unless the penalty outweighs a row's squared norm, each output takes at least twenty sweeps.
  const Examples<Scalar>& examples = objective.examples();
  const Settings& settings = objective.settings();
  return bytes(examples.features, settings) > 0 &&
         settings.alpha * static_cast<double>(examples.size()) <
             objective.statistics().mean_squared_norm;
}

template <class Scalar>
Gram<Scalar>::Gram(const LinearObjective<Scalar>& objective)
    : x_(std::get<DenseRows<Scalar>>(objective.examples().features)),
      stride_(round_up(x_.rows, simd::kNativeLanes)),
      cosines_(x_.rows * stride_) {
  for (const Scalar square : objective.statistics().squared_norms)
    norms_.push_back(std::sqrt(square));
  const Team team = objective.team().limited_to(x_.rows / 64);
  // Bands of equal area in the lower triangle.
  const auto edge = [&](int part) {
    return std::lround(static_cast<double>(x_.rows) * std::sqrt(1.0 * part / team.parts()));
  };
  team.run([&](int part) { fill_band({edge(part), edge(part + 1)}); });
}

// Sets the cosines of these rows with themselves and with all earlier ones.
template <class Scalar>
void Gram<Scalar>::fill_band(Range band) {
  constexpr Index kDepth = 256;
  auto all = columns(cosines_.data(), stride_, x_.rows);
  auto earlier = all.block(0, band.begin, band.begin, band.size());
  auto own = all.block(band.begin, band.begin, band.size(), band.size());
  all.block(0, band.begin, band.end, band.size()).setZero();
  Eigen::MatrixXf panel(std::min(kDepth, x_.columns), band.end);
  for_each_chunk({0, x_.columns}, kDepth, [&](Range chunk) {
    auto directions = panel.topRows(chunk.size());
    for (Index row = 0; row < band.end; ++row) {
      const Scalar scale = norms_[row] > 0 ? 1 / norms_[row] : 0;
      directions.col(row) =
          (scale * view(x_.values + row * x_.columns, chunk)).template cast<float>();
    }
    const auto mine = directions.rightCols(band.size());
    earlier.noalias() += directions.leftCols(band.begin).transpose() * mine;
    own.template selfadjointView<Eigen::Upper>().rankUpdate(mine.transpose());
  });
  own.template triangularView<Eigen::StrictlyLower>() = own.transpose();
  all.block(band.begin, 0, band.size(), band.begin) = earlier.transpose();
}

template <class Scalar>
void DeferredRows<Scalar>::settle(Scalar* weights, const Team& team) const {
  const DenseRows<Scalar>& x = gram_.features();
  team.run_shares(x.columns, [&](Range mine) {
    for (Index row = 0; row < x.rows; ++row) {
      if (owed_[row] == 0) continue;
      simd::add_scaled(owed_[row], x.values + row * x.columns + mine.begin, mine.size(),
                       weights + mine.begin);
    }
  });
}

template class Gram<float>;
template class Gram<double>;
template class DeferredRows<float>;
template class DeferredRows<double>;

}  // namespace hamsi::linear
