#include "objectives/linear/preconditioner.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "objectives/feature_kernels.hpp"
#include "support/eigen_views.hpp"

namespace hamsi::linear {
namespace {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

struct Drawn {
  Index row;
  double weight;
};

// A row for each `quantum` of curvature, by systematic sampling. Each process goes on where the one
// before it ends, so that the sample does not depend on how the rows are split.
template <class Scalar>
std::vector<Drawn> draw_rows(std::span<const Scalar> curvatures, double quantum,
                             const Peers& peers) {
  std::vector<Drawn> sample;
  double carried = quantum / 2;
  if (!peers.is_alone() && quantum > 0) {
    double light = 0;
    for (const double curvature : curvatures) light += curvature < quantum ? curvature : 0;
    carried = std::fmod(carried + peers.total_before(light), quantum);
  }
  for (Index row = 0; row < std::ssize(curvatures); ++row) {
    const double curvature = curvatures[row];
    if (!(curvature > 0)) continue;
    if (curvature >= quantum) {
      sample.push_back({row, curvature});
      continue;
    }
    carried += curvature;
    if (carried < quantum) continue;
    carried -= quantum;
    sample.push_back({row, quantum});
  }
  return sample;
}

// The sum of weight * power(entry) over the sample, by column.
template <class Rows, class Power>
Eigen::VectorXd column_sums(const Rows& x, std::span<const Drawn> sample, const Power& power,
                            const Team& team) {
  const Eigen::VectorXd zero = Eigen::VectorXd::Zero(x.columns);
  Eigen::VectorXd totals = team.sum_shares(std::ssize(sample), zero, [&](Range mine) {
    Eigen::VectorXd sums = zero;
    for (const Drawn& drawn : mine.of(sample)) {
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
Matrix<double> scatter(const DenseRows<Scalar>& x, std::span<const Drawn> sample,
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
Matrix<double> scatter(const SparseRows<Scalar, Position>& x, std::span<const Drawn> sample,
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

}  // namespace

template <class Scalar>
Preconditioner<Scalar>::Preconditioner(const Examples<Scalar>& examples, const Settings& settings,
                                       const Survey<Scalar>& survey, Index width)
    : examples_(examples),
      settings_(settings),
      columns_(examples.columns()),
      width_(width),
      all_rows_(survey.all_rows),
      sample_size_(std::min(all_rows_, std::max<Index>(2000, 6 * columns_))),
      blocks_(settings.loss == LossKind::kSoftmax ? 1 : settings.outputs) {
  // Costs count entries of a pass. A product in the cache is many times faster than that.
  constexpr double kProductSpeed = 20;
  constexpr double kAlwaysAffordable = 2e6;
  constexpr double kMaxPasses = 30;
  constexpr double kMaxNumbers = 4096 * 4096;
  const bool dense = std::holds_alternative<DenseRows<Scalar>>(examples.features);
  const auto columns = static_cast<double>(columns_);
  const auto entries = static_cast<double>(survey.all_entries);
  const double row_entries = entries / static_cast<double>(all_rows_);
  const double pass = 1 + entries * (dense ? 1 : 6) * static_cast<double>(ceil_div(width, 8));
  const double cost = static_cast<double>(sample_size_) * row_entries * row_entries *
                          (dense ? 0.5 / kProductSpeed : 2) +
                      columns * columns * (columns / kProductSpeed + 20);
  const auto count = static_cast<double>(blocks());
  full_ = count * columns * columns <= kMaxNumbers &&
          cost <= std::max(kAlwaysAffordable, kMaxPasses * pass);
  cost_in_passes_ = 1 + count * (full_ ? cost / pass : 1);
}

template <class Scalar>
void Preconditioner<Scalar>::rebuild(std::span<const Scalar> curvatures, const Team& team) {
  // Only the calling thread may add across processes.
  const Team by_block = team.limited_to(team.peers().is_alone() ? blocks() : 1);
  by_block.run_shares(blocks(), [&](Range mine) {
    for (Index block = mine.begin; block < mine.end; ++block) {
      const auto own = curvatures.subspan(block * examples_.size(), examples_.size());
      std::visit(
          [&](const auto& x) {
            rebuild(blocks_[block], x, own, by_block.parts() == 1 ? team : Team(1, 1));
          },
          examples_.features);
    }
  });
}

template <class Scalar>
template <class Rows>
void Preconditioner<Scalar>::rebuild(Block& block, const Rows& x,
                                     std::span<const Scalar> curvatures, const Team& team) const {
  const Peers& peers = team.peers();
  const double total = peers.total(view(curvatures, {0, x.rows}).template cast<double>().sum());
  const bool sampled = full_ && sample_size_ < all_rows_;
  const std::vector<Drawn> sample =
      draw_rows(curvatures, sampled ? total / static_cast<double>(sample_size_) : 0, peers);
  const double alpha = std::max(settings_.alpha, 1e-12);
  block.gains.setZero(columns_ + 1);
  block.gains[columns_] = settings_.intercept ? static_cast<Scalar>(1 / (total + alpha)) : 0;
  double drawn = 0;
  for (const Drawn& row : sample) drawn += row.weight;
  drawn = peers.total(drawn);
  Eigen::ArrayXd mean = Eigen::ArrayXd::Zero(columns_);
  if (settings_.intercept && is_centred() && drawn > 0)
    mean = column_sums(x, sample, std::identity{}, team) / drawn;
  block.mean = mean.template cast<Scalar>();
  // Centring a gradient leaves the rounding of its large terms, which must not pass for a slope.
  const Eigen::ArrayXd ridge =
      alpha + 0.1 * std::numeric_limits<Scalar>::epsilon() * drawn * mean.square();
  if (!full_) {
    const Eigen::ArrayXd squares =
        column_sums(x, sample, [](double value) { return value * value; }, team);
    block.gains.head(columns_) =
        ((squares - drawn * mean.square()).abs() + ridge).inverse().template cast<Scalar>();
    return;
  }

  const Team workers = team.limited_to(std::ssize(sample) / (columns_ + 100));
  Matrix<double> curvature = workers.sum_shares(
      std::ssize(sample), Matrix<double>::Zero(columns_, columns_).eval(),
      [&](Range mine) { return scatter(x, mine.of(std::span(sample)), block.mean); });
  peers.sum(numbers_of(curvature));
  // The margin outweighs rounding, so that the matrix is positive definite.
  const double margin = std::numeric_limits<Scalar>::epsilon() * static_cast<double>(columns_);
  const Eigen::VectorXd diagonal = curvature.diagonal().array().abs() * (1 + margin) + ridge;
  curvature.diagonal() = diagonal;
  if (Eigen::LLT<Eigen::Ref<Matrix<double>>>(curvature).info() == Eigen::Success) {
    block.cholesky = curvature.template cast<Scalar>();
  } else {
    block.cholesky = diagonal.cwiseSqrt().template cast<Scalar>().asDiagonal();
  }
}

template <class Scalar>
void Preconditioner<Scalar>::apply(Range tile, const Scalar* input, Scalar* output) const {
  const Range rows{tile.begin / width_, tile.end / width_};
  const Index outputs = settings_.outputs / blocks();  // of each block
  view(output, {0, tile.size()}).setZero();
  for (Index index = 0; index < blocks(); ++index) {
    const Block& block = blocks_[index];
    const auto given = columns(input, width_, rows.size()).middleRows(index * outputs, outputs);
    auto result = columns(output, width_, rows.size()).middleRows(index * outputs, outputs);
    if (!is_centred()) {
      for (Index row = 0; row < outputs; ++row) {
        result.row(row) = given.row(row).cwiseProduct(view(block.gains, rows).transpose());
      }
      continue;
    }
    Matrix<Scalar> solved =
        given.leftCols(columns_).transpose() - block.mean * given.col(columns_).transpose();
    const auto solve = [&](auto&& right) {
      block.cholesky.template triangularView<Eigen::Lower>().solveInPlace(right);
      block.cholesky.transpose().template triangularView<Eigen::Upper>().solveInPlace(right);
    };
    if (!full_) {
      solved = block.gains.head(columns_).asDiagonal() * solved;
    } else if (outputs == 1) {
      solve(solved.col(0));
    } else {
      solve(solved);
    }
    result.leftCols(columns_) = solved.transpose();
    result.col(columns_) =
        block.gains[columns_] * given.col(columns_) - solved.transpose() * block.mean;
  }
}

template <class Scalar>
void Preconditioner<Scalar>::visit_state(StateVisitor& visitor) {
  for (Index index = 0; index < blocks(); ++index) {
    Block& block = blocks_[index];
    block.mean.resize(columns_);
    block.gains.resize(columns_ + 1);
    if (full_) block.cholesky.resize(columns_, columns_);
    const std::string prefix = "preconditioner." + std::to_string(index);
    visitor.array(prefix + ".mean", numbers_of(block.mean));
    visitor.array(prefix + ".gains", numbers_of(block.gains));
    visitor.array(prefix + ".cholesky", numbers_of(block.cholesky));
  }
}

template class Preconditioner<float>;
template class Preconditioner<double>;

}  // namespace hamsi::linear
