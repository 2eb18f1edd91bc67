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
std::vector<Drawn> draw_rows(std::span<const Index> rows, std::span<const Scalar> curvatures,
                             double quantum, const Peers& peers) {
  std::vector<Drawn> sample;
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
      sample_size_(std::min(all_rows_, std::max<Index>(2000, 6 * columns_))) {
  // Costs count entries of a pass. A product in the cache is many times faster than that.
  constexpr double kProductSpeed = 20;
  constexpr double kAlwaysAffordable = 2e6;
  constexpr double kMaxPasses = 30;
  constexpr double kMaxNumbers = 4096 * 4096;
  const bool dense = is_dense(examples.features);
  const auto columns = static_cast<double>(columns_);
  const auto entries = static_cast<double>(survey.all_entries);
  const double row_entries = entries / static_cast<double>(all_rows_);
  const double pass = 1 + entries * (dense ? 1 : 6) * static_cast<double>(ceil_div(width, 8));
  const double cost = static_cast<double>(sample_size_) * row_entries * row_entries *
                          (dense ? 0.5 / kProductSpeed : 2) +
                      columns * columns * (columns / kProductSpeed + 20);
  const double affordable = std::max(kAlwaysAffordable, kMaxPasses * pass);
  const auto outputs = static_cast<double>(settings.outputs);
  const bool each_has_one =
      settings.loss != LossKind::kSoftmax ||
      (outputs * (columns * columns + static_cast<double>(all_rows_)) <= kMaxNumbers &&
       outputs * cost <= affordable);
  blocks_.resize(each_has_one ? settings.outputs : 1);
  const auto count = static_cast<double>(blocks());
  full_ = settings.allows_full_preconditioner && count * columns * columns <= kMaxNumbers &&
          cost <= affordable;
  cost_in_passes_ = 1 + count * (full_ ? cost / pass : 1);
}

template <class Scalar>
double Preconditioner<Scalar>::bytes(const Features<Scalar>& features, const Settings& settings,
                                     Index parts) {
  // Softmax's classes share one block unless all of their blocks are small.
  const Index blocks = settings.loss == LossKind::kSoftmax ? 1 : settings.outputs;
  const Index columns = column_count(features);
  const double curvatures = bytes_of<Scalar>(row_count(features), blocks);
  const double means_and_gains = bytes_of<Scalar>(columns, 2, blocks);
  // They are made from four vectors of sums, and from two more in each part.
  return curvatures + means_and_gains + bytes_of<double>(columns, 4) +
         bytes_of<double>(columns, 2, parts);
}

template <class Scalar>
void Preconditioner<Scalar>::rebuild(const RowPartition& rows, Measure measure, const Team& team) {
  if (rebuild_from_some(rows, measure, team)) return;
  Buffer<Scalar> curvatures(blocks() * examples_.size());
  measure(rows.all(), curvatures);
  rebuild_from(rows.all(), curvatures, team);
}

// Where the sample is a tiny part of the rows, it can be drawn from one random row in each run.
// That fails if the curvature is left to so few of those that they would add to the sample's error.
template <class Scalar>
bool Preconditioner<Scalar>::rebuild_from_some(const RowPartition& rows, Measure measure,
                                               const Team& team) {
  constexpr Index kMeasuredPerDrawn = 8;
  constexpr Index kShortestRun = 3;
  const Index run = all_rows_ / (kMeasuredPerDrawn * sample_size_);
  if (!full_ || run < kShortestRun) return false;
  const Range own{rows.first_term(), rows.first_term() + examples_.size()};
  std::vector<Index> some;
  for (Index first = own.begin / run * run; first < own.end; first += run) {
    const Index term = first + RandomKey().below(first, run);
    if (own.contains(term)) some.push_back(term - own.begin);
  }
  Buffer<Scalar> curvatures(blocks() * std::ssize(some));
  measure(some, curvatures);
  auto table = columns(curvatures.data(), std::ssize(some), blocks());
  table *= static_cast<Scalar>(run);
  Eigen::Array2Xd sums(2, blocks());
  sums << table.template cast<double>().colwise().sum(),
      table.template cast<double>().colwise().squaredNorm();
  team.peers().sum(numbers_of(sums));
  // Kish's effective number of rows is (sum of h)^2 / sum of h^2.
  if (!(sums.row(0).square() > static_cast<double>(sample_size_) * sums.row(1)).all()) return false;
  rebuild_from(some, curvatures, team);
  return true;
}

template <class Scalar>
void Preconditioner<Scalar>::rebuild_from(std::span<const Index> rows,
                                          std::span<const Scalar> curvatures, const Team& team) {
  const auto of_block = [&](Index block) {
    return curvatures.subspan(block * rows.size(), rows.size());
  };
  // At the usual start every block has the same curvatures.
  const bool alike = std::ranges::equal(curvatures.subspan(rows.size()),
                                        curvatures.first(curvatures.size() - rows.size()));
  const Index distinct = team.peers().total(Index{alike ? 0 : 1}) == 0 ? 1 : blocks();
  // Only the calling thread may add across processes.
  const Team by_block = team.limited_to(team.peers().is_alone() ? distinct : 1);
  by_block.run_shares(distinct, [&](Range mine) {
    for (Index block = mine.begin; block < mine.end; ++block) {
      std::visit(
          [&](const auto& x) {
            rebuild(blocks_[block], x, rows, of_block(block),
                    by_block.parts() == 1 ? team : Team(1, 1));
          },
          examples_.features);
    }
  });
  std::fill(blocks_.begin() + distinct, blocks_.end(), blocks_.front());
}

template <class Scalar>
template <class Rows>
void Preconditioner<Scalar>::rebuild(Block& block, const Rows& x, std::span<const Index> rows,
                                     std::span<const Scalar> curvatures, const Team& team) const {
  const Peers& peers = team.peers();
  const double total =
      peers.total(view(curvatures, {0, std::ssize(rows)}).template cast<double>().sum());
  const bool sampled = full_ && sample_size_ < all_rows_;
  const std::vector<Drawn> sample =
      draw_rows(rows, curvatures, sampled ? total / static_cast<double>(sample_size_) : 0, peers);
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
  view(output, {0, tile.size()}).setZero();
  const auto given = columns(input, width_, rows.size()).topRows(settings_.outputs);
  auto result = columns(output, width_, rows.size()).topRows(settings_.outputs);
  if (!is_centred()) {
    for (Index row = 0; row < settings_.outputs; ++row) {
      const Vector& gains = blocks_[row % blocks()].gains;
      result.row(row) = given.row(row).cwiseProduct(view(gains, rows).transpose());
    }
    return;
  }
  if (blocks() == 1) return solve(blocks_.front(), given, result);
  const auto solve_each = [&](const auto& table) {
    for (Index row = 0; row < blocks(); ++row)
      solve(blocks_[row], table.middleRows(row, 1), result.middleRows(row, 1));
  };
  if (settings_.loss != LossKind::kSoftmax) return solve_each(given);
  // Softmax does not feel a change that all classes share, so the blocks must not stray into one.
  const Table shared = given.colwise().mean();
  Table solved(1, rows.size());
  solve(blocks_.front(), shared, solved);
  solve_each((given.rowwise() - shared.row(0)).eval());
  solved -= result.colwise().mean();
  result.rowwise() += solved.row(0);
}

template <class Scalar>
void Preconditioner<Scalar>::solve(const Block& block, Eigen::Ref<const Table> given,
                                   Eigen::Ref<Table> result) const {
  Table solved =
      given.leftCols(columns_).transpose() - block.mean * given.col(columns_).transpose();
  const auto substitute = [&](auto&& right) {
    block.cholesky.template triangularView<Eigen::Lower>().solveInPlace(right);
    block.cholesky.transpose().template triangularView<Eigen::Upper>().solveInPlace(right);
  };
  if (!full_) {
    solved = block.gains.head(columns_).asDiagonal() * solved;
  } else if (given.rows() == 1) {
    substitute(solved.col(0));
  } else {
    substitute(solved);
  }
  result.leftCols(columns_) = solved.transpose();
  result.col(columns_) =
      block.gains[columns_] * given.col(columns_) - solved.transpose() * block.mean;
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
