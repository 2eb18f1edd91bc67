#include "objectives/linear/preconditioner.hpp"

#include <algorithm>
#include <string>

#include "support/eigen_views.hpp"
#include "support/footprint.hpp"

namespace hamsi::linear {
namespace {

// This process's rows among one random term from each run of terms.
std::vector<Index> one_row_per_run(const RowPartition& rows, Index run) {
  const Range own{rows.first_term(), rows.first_term() + std::ssize(rows.all())};
  std::vector<Index> some;
  for (Index first = own.begin / run * run; first < own.end; first += run) {
    const Index term = first + RandomKey().below(first, run);
    if (own.contains(term)) some.push_back(term - own.begin);
  }
  return some;
}

// Whether each column of curvatures is spread over more than `needed` rows, by Kish's effective
// number of rows, (sum of h)^2 / sum of h^2.
bool has_enough_rows(const auto& curvatures, Index needed, const Peers& peers) {
  Eigen::Array2Xd sums(2, curvatures.cols());
  sums << curvatures.template cast<double>().colwise().sum(),
      curvatures.template cast<double>().colwise().squaredNorm();
  peers.sum(numbers_of(sums));
  return (sums.row(0).square() > static_cast<double>(needed) * sums.row(1)).all();
}

}  // namespace

template <class Scalar>
Preconditioner<Scalar>::Preconditioner(const Examples<Scalar>& examples, const Settings& settings,
                                       const RowStatistics<Scalar>& statistics, Index width)
    : settings_(settings),
      width_(width),
      plan_(plan_preconditioner(examples, settings, statistics, width)),
      blocks_(plan_.blocks, Block(examples, settings, plan_)) {}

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

// Where the sample is a tiny part of the rows, it can be drawn from one random row in each run.
// Those are refused if the curvature is left to so few of them that they would add to its error.
//
// One refusal is mostly followed by others, so after it all rows are measured first, and the few
// are judged from those figures. That changes only the work, so checkpoints need not record it.
template <class Scalar>
void Preconditioner<Scalar>::rebuild(const RowPartition& rows, Measure measure, const Team& team) {
  constexpr Index kMeasuredPerDrawn = 8;
  constexpr Index kShortestRun = 3;
  const auto curvatures_of = [&](std::span<const Index> listed) {
    Buffer<Scalar> curvatures(blocks() * std::ssize(listed));
    measure(listed, curvatures);
    return curvatures;
  };
  const Index run = plan_.all_rows / (kMeasuredPerDrawn * plan_.sample_size);
  if (!is_full() || run < kShortestRun)
    return rebuild_from(rows.all(), curvatures_of(rows.all()), team);

  const std::vector<Index> some = one_row_per_run(rows, run);
  if (was_refused_) {
    const Buffer<Scalar> all = curvatures_of(rows.all());
    const auto table = columns(all.data(), std::ssize(rows.all()), blocks());
    const Table picked = table(some, Eigen::seqN(0, blocks()));
    if (!has_enough_rows(picked, plan_.sample_size, team.peers()))
      return rebuild_from(rows.all(), all, team);
  }
  Buffer<Scalar> few = curvatures_of(some);
  auto table = columns(few.data(), std::ssize(some), blocks());
  table *= static_cast<Scalar>(run);
  was_refused_ = !has_enough_rows(table, plan_.sample_size, team.peers());
  if (was_refused_) return rebuild_from(rows.all(), curvatures_of(rows.all()), team);
  rebuild_from(some, few, team);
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
      blocks_[block].rebuild(rows, of_block(block), by_block.parts() == 1 ? team : Team(1, 1));
    }
  });
  std::fill(blocks_.begin() + distinct, blocks_.end(), blocks_.front());
}

template <class Scalar>
void Preconditioner<Scalar>::apply(Range tile, const Scalar* input, Scalar* output) const {
  const Range rows{tile.begin / width_, tile.end / width_};
  view(output, {0, tile.size()}).setZero();
  const auto given = columns(input, width_, rows.size()).topRows(settings_.outputs);
  auto result = columns(output, width_, rows.size()).topRows(settings_.outputs);
  if (!is_centred()) {
    for (Index row = 0; row < settings_.outputs; ++row) {
      const auto& gains = blocks_[row % blocks()].gains();
      result.row(row) = given.row(row).cwiseProduct(view(gains, rows).transpose());
    }
    return;
  }
  if (blocks() == 1) return blocks_.front().solve(given, result);
  const auto solve_each = [&](const auto& table) {
    for (Index row = 0; row < blocks(); ++row)
      blocks_[row].solve(table.middleRows(row, 1), result.middleRows(row, 1));
  };
  if (settings_.loss != LossKind::kSoftmax) return solve_each(given);
  // Softmax does not feel a change that all classes share, so the blocks must not stray into one.
  const Table shared = given.colwise().mean();
  Table solved(1, rows.size());
  blocks_.front().solve(shared, solved);
  solve_each((given.rowwise() - shared.row(0)).eval());
  solved -= result.colwise().mean();
  result.rowwise() += solved.row(0);
}

template <class Scalar>
void Preconditioner<Scalar>::visit_state(StateVisitor& visitor) {
  for (Index index = 0; index < blocks(); ++index)
    blocks_[index].visit_state(visitor, "preconditioner." + std::to_string(index));
}

template class Preconditioner<float>;
template class Preconditioner<double>;

}  // namespace hamsi::linear
