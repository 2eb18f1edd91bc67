#include "objectives/network/inputs.hpp"

#include <algorithm>
#include <limits>
#include <type_traits>

#include "objectives/feature_kernels.hpp"
#include "support/eigen_views.hpp"
#include "support/require.hpp"

namespace hamsi::network {
namespace {

template <class Body>
auto visit_rows(const AnyFeatures& features, const Body& body) {
  return std::visit([&](const auto& typed) { return std::visit(body, typed); }, features);
}

struct Moments {
  explicit Moments(Index columns)
      : sums(Eigen::ArrayXd::Zero(columns)),
        squares(sums),
        stored(sums),
        lowest(sums + std::numeric_limits<double>::infinity()),
        highest(-lowest) {}

  void operator+=(const Moments& other) {
    sums += other.sums;
    squares += other.squares;
    stored += other.stored;
    lowest = lowest.min(other.lowest);
    highest = highest.max(other.highest);
  }

  void sum_over(const Peers& peers) {
    for (Eigen::ArrayXd* totals : {&sums, &squares, &stored}) peers.sum(numbers_of(*totals));
    lowest = -lowest;
    for (Eigen::ArrayXd* ends : {&lowest, &highest}) peers.maximize(numbers_of(*ends));
    lowest = -lowest;
  }

  template <class Scalar>
  void add(const DenseRows<Scalar>& x, Index row, double weight) {
    const auto values =
        view(x.values + row * x.columns, {0, x.columns}).array().template cast<double>();
    scratch = values;
    sums += weight * scratch;
    squares += weight * scratch.square();
    if (weight == 0) return;
    stored += weight;
    lowest = lowest.min(scratch);
    highest = highest.max(scratch);
  }

  template <class Scalar, class Position>
  void add(const SparseRows<Scalar, Position>& x, Index row, double weight) {
    for_each_entry(x, row, [&](Index column, double value) {
      require(Range{0, x.columns}.contains(column), "a sparse matrix's column is out of range");
      sums[column] += weight * value;
      squares[column] += weight * value * value;
      if (weight == 0) return;
      stored[column] += weight;
      lowest[column] = std::min(lowest[column], value);
      highest[column] = std::max(highest[column], value);
    });
  }

  Eigen::ArrayXd sums, squares, stored, lowest, highest, scratch;
};

}  // namespace

Scaling find_scaling(const AnyFeatures& features, std::span<const double> weights,
                     const Team& team) {
  constexpr double kFurthest = 10;
  constexpr double kFewCells = 0.02;
  return visit_rows(features, [&](const auto& x) {
    Moments all = team.limited_to(std::min(x.rows / 100, stored_entries(x) / 20'000))
                      .sum_shares(x.rows, Moments(x.columns), [&](Range rows) {
                        Moments mine(x.columns);
                        for (Index row = rows.begin; row < rows.end; ++row)
                          mine.add(x, row, weights[row]);
                        return mine;
                      });
    all.sum_over(team.peers());
    const Eigen::ArrayXd means = all.sums * (all.stored.mean() < kFewCells ? 0 : 1);
    const Eigen::ArrayXd deviations = (all.squares - means.square()).max(0.0).sqrt();
    // A sparse column that not every row stores also holds zeros.
    const Eigen::ArrayXd to_zero = (all.stored < 1 - 1e-9).select(means.abs(), 0.0);
    const Eigen::ArrayXd reach = (all.highest - means).max(means - all.lowest).max(to_zero);
    // A constant column's reach is only the rounding of its mean.
    const Eigen::ArrayXd scales =
        (reach > 1e-9 * means.abs())
            .select(deviations.min(2 * reach).max(reach / kFurthest).inverse(), 0.0);
    return Scaling{{means.begin(), means.end()}, {scales.begin(), scales.end()}};
  });
}

RowReader::RowReader(const AnyFeatures& features, const Scaling& scaling)
    : features_(features),
      scaling_(scaling),
      shifts_(scaling.shifts.begin(), scaling.shifts.end()),
      scales_(scaling.scales.begin(), scaling.scales.end()),
      stays_sparse_(!is_dense() &&
                    std::ranges::all_of(scaling.shifts, [](double shift) { return shift == 0; })) {
  const Index columns = visit_rows(features, [](const auto& x) { return x.columns; });
  require(std::ssize(shifts_) == columns && std::ssize(scales_) == columns,
          "the features have the wrong number of columns");
}

Index RowReader::rows() const {
  return visit_rows(features_, [](const auto& x) { return x.rows; });
}

void RowReader::prefetch(Index row) const {
  visit_rows(features_, [=](const auto& x) { prefetch_row(x, row, stored_entries(x) / x.rows); });
}

void RowReader::prefetch(std::span<const Index> rows, Range columns) const {
  if (columns.size() <= 0) return;
  visit_rows(features_, [=](const auto& x) {
    for (const Index row : rows)
      prefetch_span(x.values + row * x.columns + columns.begin, columns.size());
  });
}

void RowReader::read(Index row, Range columns, float* target) const {
  const Range all{0, std::ssize(shifts_)};
  const auto scale = [&](const auto* values, const auto* shifts, const auto* scales) {
    for (Index i = columns.begin; i < columns.end; ++i)
      target[i] = static_cast<float>((values[i] - shifts[i]) * scales[i]);
  };
  visit_rows(features_, [&]<class Rows>(const Rows& x) {
    if constexpr (std::is_same_v<Rows, DenseRows<float>>) {
      scale(x.values + row * x.columns, shifts_.data(), scales_.data());
    } else if constexpr (std::is_same_v<Rows, DenseRows<double>>) {
      scale(x.values + row * x.columns, scaling_.shifts.data(), scaling_.scales.data());
    } else {
      view(target, all) = -view(shifts_, all).cwiseProduct(view(scales_, all));
      for_each_entry(x, row, [&](Index column, double value) {
        require(all.contains(column), "a sparse matrix's column is out of range");
        target[column] += static_cast<float>(value * scaling_.scales[column]);
      });
    }
  });
}

void RowReader::append(Index row, std::vector<Entry>& entries) const {
  visit_rows(features_, [&](const auto& x) {
    for_each_entry(x, row, [&](Index column, double value) {
      require(Range{0, x.columns}.contains(column), "a sparse matrix's column is out of range");
      entries.push_back({column, static_cast<float>(value * scaling_.scales[column])});
    });
  });
}

std::vector<double> RowReader::count_entries(std::span<const Index> rows) const {
  std::vector<double> counts(scales_.size());
  std::vector<Entry> entries;
  for (const Index row : rows) {
    entries.clear();
    append(row, entries);
    for (const Entry& entry : entries) counts[entry.column] += 1;
  }
  return counts;
}

}  // namespace hamsi::network
