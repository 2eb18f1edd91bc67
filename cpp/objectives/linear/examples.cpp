#include "objectives/linear/examples.hpp"

#include "objectives/feature_kernels.hpp"

namespace hamsi::linear {
namespace {

template <class Scalar>
Scalar checked_squared_norm(const DenseRows<Scalar>& x, Index row) {
  return dot_row(x, row, x.values + row * x.columns);
}

template <class Scalar, class Position>
Scalar checked_squared_norm(const SparseRows<Scalar, Position>& x, Index row) {
  Index previous = -1;
  bool ascending = true;
  Scalar sum = 0;
  for_each_entry(x, row, [&](Index column, Scalar value) {
    ascending &= column > previous;
    previous = column;
    sum += value * value;
  });
  if (!ascending || previous >= x.columns) throw UntidyRow();
  return sum;
}

}  // namespace

template <class Scalar>
RowStatistics<Scalar> measure_rows(const Examples<Scalar>& examples, const Team& team) {
  RowStatistics<Scalar> found{Buffer<Scalar>(examples.size())};
  std::visit(
      [&](const auto& x) {
        found.entries = stored_entries(x);
        found.mean_squared_norm = team.sum_shares(x.rows, 0.0, [&](Range rows) {
          double sum = 0;
          for (Index row = rows.begin; row < rows.end; ++row) {
            found.squared_norms[row] = checked_squared_norm(x, row);
            sum += examples.weights[row] * found.squared_norms[row];
          }
          return sum;
        });
      },
      examples.features);
  const Peers& peers = team.peers();
  found.mean_squared_norm = peers.total(found.mean_squared_norm);
  found.all_entries = peers.total(found.entries);
  found.all_rows = peers.total(examples.size());
  return found;
}

template RowStatistics<float> measure_rows(const Examples<float>&, const Team&);
template RowStatistics<double> measure_rows(const Examples<double>&, const Team&);

}  // namespace hamsi::linear
