#include "objectives/linear/preconditioner_block.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <functional>
#include <limits>
#include <vector>

#include "objectives/linear/row_sample.hpp"

namespace hamsi::linear {

template <class Scalar>
void PreconditionerBlock<Scalar>::rebuild(std::span<const Index> rows,
                                          std::span<const Scalar> curvatures, const Team& team) {
  std::visit([&](const auto& x) { estimate(x, rows, curvatures, team); }, features_);
}

template <class Scalar>
template <class Rows>
void PreconditionerBlock<Scalar>::estimate(const Rows& x, std::span<const Index> rows,
                                           std::span<const Scalar> curvatures, const Team& team) {
  const Peers& peers = team.peers();
  const double total =
      peers.total(view(curvatures, {0, std::ssize(rows)}).template cast<double>().sum());
  const bool sampled = plan_.is_full && plan_.sample_size < plan_.all_rows;
  const std::vector<SampledRow> sample = draw_rows(
      rows, curvatures, sampled ? total / static_cast<double>(plan_.sample_size) : 0, peers);
  const double alpha = std::max(settings_.alpha, 1e-12);
  gains_.setZero(columns_ + 1);
  gains_[columns_] = settings_.intercept ? static_cast<Scalar>(1 / (total + alpha)) : 0;
  double drawn = 0;
  for (const SampledRow& row : sample) drawn += row.weight;
  drawn = peers.total(drawn);
  Eigen::ArrayXd mean = Eigen::ArrayXd::Zero(columns_);
  if (settings_.intercept && plan_.is_centred && drawn > 0)
    mean = column_sums(x, sample, std::identity{}, team) / drawn;
  mean_ = mean.template cast<Scalar>();
  // Centring a gradient leaves the rounding of its large terms, which must not pass for a slope.
  const Eigen::ArrayXd ridge =
      alpha + 0.1 * std::numeric_limits<Scalar>::epsilon() * drawn * mean.square();
  if (!plan_.is_full) {
    const Eigen::ArrayXd squares =
        column_sums(x, sample, [](double value) { return value * value; }, team);
    gains_.head(columns_) =
        ((squares - drawn * mean.square()).abs() + ridge).inverse().template cast<Scalar>();
    return;
  }

  const Team workers = team.limited_to(std::ssize(sample) / (columns_ + 100));
  Matrix<double> curvature =
      workers.sum_shares(std::ssize(sample), Matrix<double>::Zero(columns_, columns_).eval(),
                         [&](Range mine) { return scatter(x, mine.of(std::span(sample)), mean_); });
  peers.sum(numbers_of(curvature));
  // The margin outweighs rounding, so that the matrix is positive definite.
  const double margin = std::numeric_limits<Scalar>::epsilon() * static_cast<double>(columns_);
  const Eigen::VectorXd diagonal = curvature.diagonal().array().abs() * (1 + margin) + ridge;
  curvature.diagonal() = diagonal;
  if (Eigen::LLT<Eigen::Ref<Matrix<double>>>(curvature).info() == Eigen::Success) {
    cholesky_ = curvature.template cast<Scalar>();
  } else {
    cholesky_ = diagonal.cwiseSqrt().template cast<Scalar>().asDiagonal();
  }
}

template <class Scalar>
void PreconditionerBlock<Scalar>::solve(Eigen::Ref<const Table> given,
                                        Eigen::Ref<Table> result) const {
  Table solved = given.leftCols(columns_).transpose() - mean_ * given.col(columns_).transpose();
  const auto substitute = [&](auto&& right) {
    cholesky_.template triangularView<Eigen::Lower>().solveInPlace(right);
    cholesky_.transpose().template triangularView<Eigen::Upper>().solveInPlace(right);
  };
  if (!plan_.is_full) {
    solved = gains_.head(columns_).asDiagonal() * solved;
  } else if (given.rows() == 1) {
    substitute(solved.col(0));
  } else {
    substitute(solved);
  }
  result.leftCols(columns_) = solved.transpose();
  result.col(columns_) = gains_[columns_] * given.col(columns_) - solved.transpose() * mean_;
}

template <class Scalar>
void PreconditionerBlock<Scalar>::visit_state(StateVisitor& visitor, const std::string& prefix) {
  mean_.resize(columns_);
  gains_.resize(columns_ + 1);
  if (plan_.is_full) cholesky_.resize(columns_, columns_);
  visitor.array(prefix + ".mean", numbers_of(mean_));
  visitor.array(prefix + ".gains", numbers_of(gains_));
  visitor.array(prefix + ".cholesky", numbers_of(cholesky_));
}

template class PreconditionerBlock<float>;
template class PreconditionerBlock<double>;

}  // namespace hamsi::linear
