#include "objectives/linear/pass.hpp"

#include <algorithm>

#include "objectives/feature_kernels.hpp"
#include "objectives/sweep.hpp"

namespace hamsi::linear {
namespace {

constexpr Index kMinWorkPerPart = 20'000;  // products of an entry with a vector of weights
constexpr Index kRowsWorthTransposing = 256;

// The length of one output's weights for a DenseTile, or 0 unless that takes clearly fewer products
// than laying the vectors along the outputs. Adding up a vector's lanes costs about four.
template <class Scalar>
Index stride_by_output(const Examples<Scalar>& examples, Index outputs) {
  constexpr Index kLanes = simd::kLanes<simd::Native<Scalar>>;
  if (outputs == 1 || !is_dense(examples.features)) return 0;
  const Index vectors = ceil_div(examples.columns(), kLanes);
  const bool gains =
      8 * outputs * (vectors + 4) < 7 * ceil_div(outputs, kLanes) * examples.columns();
  return gains ? vectors * kLanes : 0;
}

}  // namespace

template <class Scalar>
Pass<Scalar>::Pass(const Objective<Scalar>& objective, const Examples<Scalar>& examples,
                   const Settings& settings, const RowStatistics<Scalar>& statistics,
                   const Team& team)
    : objective_(objective),
      examples_(examples),
      settings_(settings),
      team_(team),
      columns_(examples.columns()),
      width_(padded_outputs<Scalar>(settings.outputs)),
      intercept_{columns_ * width_, (columns_ + 1) * width_},
      entries_per_row_(ceil_div(statistics.all_entries, statistics.all_rows)),
      stride_by_output_(stride_by_output(examples, settings.outputs)),
      // A tile's rows must stay in the cache from the forward product to the backward one.
      tile_rows_(std::clamp<Index>(8192 * examples.size() / (statistics.entries + 1),
                                   width_ == 1 ? 8 : 48, 256) /
                 4 * 4),
      workers_(team.parts()) {
  for (Worker& worker : workers_) {
    worker = {{},
              std::vector<std::int32_t>(tile_rows_),
              std::vector<Scalar>(tile_rows_),
              Buffer<Scalar>(tile_rows_ * width_),
              Buffer<Scalar>(intercept_.end),
              Buffer<Scalar>(2 * settings.outputs * stride_by_output_)};
  }
}

template <class Scalar>
Team Pass<Scalar>::team_for(const Features<Scalar>& features, const Team& team) {
  const Index entries = std::visit([](const auto& x) { return stored_entries(x); }, features);
  return team.limited_to(entries / kMinWorkPerPart);
}

template <class Scalar>
double Pass<Scalar>::run(Point x, std::span<const Index> rows, TileStep step, double penalty,
                         std::span<Scalar> sums) {
  const Index count = std::ssize(rows);
  const Index work = count * entries_per_row_;
  const Peers& peers = team_.peers();
  const Team team = team_.limited_to(work / std::max(kMinWorkPerPart, columns_));

  const double own = team.sum(0.0, [&](int part) {
    return run_share(workers_[part], x, rows, share(count, part, team.parts()), step,
                     !sums.empty());
  });

  if (sums.empty()) return peers.total(own);
  sweep(objective_, [&](Range tile) {
    const Range penalized{std::min(tile.begin, intercept_.begin),
                          std::min(tile.end, intercept_.begin)};
    view(sums, tile) = view(workers_[0].sums, tile);
    for (int part = 1; part < team.parts(); ++part)
      view(sums, tile) += view(workers_[part].sums, tile);
    if (peers.leads()) view(sums, penalized) += static_cast<Scalar>(penalty) * view(x, penalized);
  });
  peers.sum(sums);
  return peers.total(own);
}

template <class Scalar>
double Pass<Scalar>::run_share(Worker& worker, Point x, std::span<const Index> rows, Range mine,
                               TileStep step, bool adds) const {
  if (adds) std::ranges::fill(worker.sums, 0);
  double total = 0;
  const auto take_tiles = [&](const Scalar* weights, Scalar* sums, const auto& tile_of) {
    for_each_chunk(mine, tile_rows_, [&](Range tile) {
      const std::span<const Index> own = tile.of(rows);
      for (Index i = 0; i < tile.size(); ++i) {
        worker.classes[i] = examples_.classes[own[i]];
        worker.weights[i] = examples_.weights[own[i]];
      }
      const auto product = tile_of(own);
      product.multiply(weights, &x[intercept_.begin], worker.scores.data());
      total += step(tile.begin, {worker.scores.data(),
                                 width_,
                                 {worker.classes.data(), own.size()},
                                 {worker.weights.data(), own.size()}});
      if (!adds) return;
      product.accumulate(worker.scores.data(), sums);
      if (!settings_.intercept) return;
      if (width_ == 1)
        return void(worker.sums[columns_] += view(worker.scores, {0, tile.size()}).sum());
      view(worker.sums, intercept_) +=
          columns(worker.scores.data(), width_, tile.size()).rowwise().sum();
    });
  };

  if (stride_by_output_ == 0 || mine.size() < kRowsWorthTransposing) {
    std::visit(
        [&](const auto& features) {
          take_tiles(x.data(), worker.sums.data(), [&](std::span<const Index> own) {
            return RowTile(features, own, width_, worker.gathered);
          });
        },
        examples_.features);
    return total;
  }
  const Index outputs = settings_.outputs;
  auto transposed =
      columns(worker.by_output.data(), stride_by_output_, 2 * outputs).topRows(columns_);
  auto weights = transposed.leftCols(outputs);
  auto sums = transposed.rightCols(outputs);
  weights = columns(x.data(), width_, columns_).topRows(outputs).transpose();
  sums.setZero();
  take_tiles(weights.data(), sums.data(), [&](std::span<const Index> own) {
    return DenseTile(std::get<DenseRows<Scalar>>(examples_.features), own,
                     {outputs, stride_by_output_, width_});
  });
  if (adds) columns(worker.sums.data(), width_, columns_).topRows(outputs) = sums.transpose();
  return total;
}

template class Pass<float>;
template class Pass<double>;

}  // namespace hamsi::linear
