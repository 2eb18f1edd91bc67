#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "objectives/feature_kernels.hpp"
#include "support/eigen_views.hpp"
#include "support/team.hpp"

// A weighted sample of the rows, and its first and second moments.
namespace hamsi::linear {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

struct SampledRow {
  Index row;
  double weight;
};

// A row for each `quantum` of curvature, by systematic sampling. Each process goes on where the one
// before it ends, so that the sample does not depend on how the rows are split.
template <class Scalar>
std::vector<SampledRow> draw_rows(std::span<const Index> rows, std::span<const Scalar> curvatures,
                                  double quantum, const Peers& peers) {
  std::vector<SampledRow> sample;
  double carried = quantum / 2;
  if (!peers.is_alone() && quantum > 0) {
    double light = 0;
    for (const double curvature : curvatures) light += curvature < quantum ? curvature : 0;
    carried = std::fmod(carried + peers.total_before(light), quantum);
  }
  for (Index i = 0; i < std::ssize(rows); ++i) {
    const double curvature = curvatures[i];
    if (!(curvature > 0)) continue;
    if (curvature >= quantum) {
      sample.push_back({rows[i], curvature});
      continue;
    }
    carried += curvature;
    if (carried < quantum) continue;
    carried -= quantum;
    sample.push_back({rows[i], quantum});
  }
  return sample;
}

// The sum of weight * power(entry) over the sample, by column.
template <class Rows, class Power>
Eigen::VectorXd column_sums(const Rows& x, std::span<const SampledRow> sample, const Power& power,
                            const Team& team) {
  const Eigen::VectorXd zero = Eigen::VectorXd::Zero(x.columns);
  Eigen::VectorXd totals = team.sum_shares(std::ssize(sample), zero, [&](Range mine) {
    Eigen::VectorXd sums = zero;
    for (const SampledRow& drawn : mine.of(sample)) {
      for_each_entry(x, drawn.row, [&, weight = drawn.weight](Index column, double value) {
        sums[column] += weight * power(value);
      });
    }
    return sums;
  });
  team.peers().sum(numbers_of(totals));
  return totals;
}

// The lower triangle of the sum of weight * (x - mean)(x - mean)'.
template <class Scalar>
Matrix<double> scatter(const DenseRows<Scalar>& x, std::span<const SampledRow> sample,
                       const Eigen::Vector<Scalar, Eigen::Dynamic>& mean) {
  constexpr Index kChunk = 256;
  Matrix<Scalar> sum = Matrix<Scalar>::Zero(x.columns, x.columns);
  Matrix<Scalar> centred(x.columns, std::min(kChunk, std::ssize(sample)));
  for_each_chunk({0, std::ssize(sample)}, kChunk, [&](Range chunk) {
    for (Index i = 0; i < chunk.size(); ++i) {
      const auto [row, weight] = sample[chunk.begin + i];
      centred.col(i) = static_cast<Scalar>(std::sqrt(weight)) *
                       (view(x.values + row * x.columns, {0, x.columns}) - mean);
    }
    sum.template selfadjointView<Eigen::Lower>().rankUpdate(centred.leftCols(chunk.size()));
  });
  return sum.template cast<double>();
}

template <class Scalar, class Position>
Matrix<double> scatter(const SparseRows<Scalar, Position>& x, std::span<const SampledRow> sample,
                       const Eigen::Vector<Scalar, Eigen::Dynamic>& mean) {
  Matrix<double> sum = Matrix<double>::Zero(x.columns, x.columns);
  Eigen::VectorXd first = Eigen::VectorXd::Zero(x.columns);
  double total = 0;
  for (const auto [row, weight] : sample) {
    total += weight;
    const Index end = x.starts[row + 1];
    for (Index at = x.starts[row]; at < end; ++at) {
      const double scaled = weight * x.values[at];
      first[x.indices[at]] += scaled;
      double* column = &sum(0, x.indices[at]);
      for (Index later = at; later < end; ++later)
        column[x.indices[later]] += scaled * x.values[later];
    }
  }
  // Centring the rows themselves would fill them in.
  const Eigen::VectorXd& centre = mean.template cast<double>();
  sum.selfadjointView<Eigen::Lower>().rankUpdate(centre, total / 2 * centre - first);
  return sum;
}

}  // namespace hamsi::linear
