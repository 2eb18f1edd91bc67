#include "objectives/linear/objective.hpp"

#include <algorithm>
#include <cmath>

#include "objectives/feature_kernels.hpp"
#include "objectives/linear/dual.hpp"
#include "objectives/linear/preconditioner.hpp"
#include "objectives/linear/termwise.hpp"
#include "support/eigen_views.hpp"

namespace hamsi::linear {

template <class Scalar>
LinearObjective<Scalar>::LinearObjective(const Examples<Scalar>& examples, const Settings& settings,
                                         const Team& team)
    : examples_(examples),
      settings_(settings),
      team_(Pass<Scalar>::team_for(examples.features, team)),
      loss_{settings.loss, settings.outputs},
      statistics_(measure_rows(examples, team_)),
      columns_(examples.columns()),
      width_(padded_outputs<Scalar>(settings.outputs)),
      rows_(examples.size(), settings.subsets, team.peers()),
      pass_(*this, examples_, settings, statistics_, team_),
      batch_gradient_(size()) {
  loss_.check(examples.classes, 0);
  preconditioner_ =
      std::make_unique<Preconditioner<Scalar>>(examples_, settings_, statistics_, width_);
  constexpr Index kTileSize = 4096;
  for_each_chunk({0, size()}, preconditioner_->is_centred() ? size() : round_up(kTileSize, width_),
                 [&](Range tile) { tiles_.push_back(tile); });
}

template <class Scalar>
LinearObjective<Scalar>::~LinearObjective() = default;

template <class Scalar>
Footprint LinearObjective<Scalar>::footprint(const Features<Scalar>& features,
                                             const Settings& settings, SolverNeeds needs,
                                             Index threads) {
  const Index rows = row_count(features);
  const Index columns = column_count(features);
  const Index width = padded_outputs<Scalar>(settings.outputs);
  const Index entries = std::visit([](const auto& x) { return stored_entries(x); }, features);
  // Each part adds into a gradient of its own, if there are enough entries to be worth it.
  const Index parts = std::clamp<Index>(entries / columns, 1, threads);
  // A row has a class, a weight, a squared norm and its places in the partition.
  double workspace = bytes_of<std::int32_t>(rows) + bytes_of<Scalar>(rows, 2) +
                     bytes_of(rows, RowPartition::kBytesPerRow) +
                     bytes_of<Scalar>(columns, width, parts);
  if (needs.dual) workspace += dual_bytes(features, settings);
  if (needs.preconditioned) workspace += Preconditioner<Scalar>::bytes(features, settings, parts);
  if (needs.hessian_products) workspace += bytes_of<Scalar>(rows, width);
  return {bytes_of<Scalar>(columns + 1, width), workspace};
}

template <class Scalar>
double LinearObjective<Scalar>::pass(Point x, std::span<const Index> rows, TileStep step,
                                     double penalty, Vector sums) {
  passes_since_preconditioner_ += fraction_of(rows);
  return pass_.run(x, rows, step, penalty, sums);
}

template <class Scalar>
double LinearObjective<Scalar>::fraction_of(std::span<const Index> rows) const {
  return team_.peers().total(static_cast<double>(rows.size())) / static_cast<double>(terms());
}

template <class Scalar>
double LinearObjective<Scalar>::penalty_at(Point x) const {
  return settings_.alpha / 2 * squared_norm(x.first(columns_ * width_));
}

template <class Scalar>
Evaluation LinearObjective<Scalar>::evaluate_rows(Point x, std::span<const Index> rows,
                                                  Vector gradient) {
  const double fraction = fraction_of(rows);
  const auto differentiate = [&](Index, ScoredRows<Scalar> tile) {
    return loss_.differentiate(tile);
  };
  const double loss = pass(x, rows, differentiate, fraction * settings_.alpha, gradient);
  return {loss + fraction * penalty_at(x), loss};
}

template <class Scalar>
Evaluation LinearObjective<Scalar>::evaluate(Point x, Range subsets, RandomKey /*key*/,
                                             Vector gradient) {
  return evaluate_rows(x, rows_.of(subsets), gradient);
}

template <class Scalar>
Evaluation LinearObjective<Scalar>::evaluate_batch(Point x, std::span<const Index> terms,
                                                   RandomKey /*key*/, GradientSink sink) {
  const Evaluation evaluation = evaluate_rows(x, rows_.among(terms), batch_gradient_);
  sink({0, size()}, batch_gradient_.data(), 1);
  return evaluation;
}

template <class Scalar>
Evaluation LinearObjective<Scalar>::evaluate_scores(Point x, Vector scores) {
  const auto keep = [&](Index first, ScoredRows<Scalar> tile) {
    std::copy_n(tile.scores, tile.classes.size() * width_, &scores[first * width_]);
    return loss_.differentiate(tile);
  };
  const double loss = pass(x, rows_.all(), keep, 0, {});
  return {loss + penalty_at(x), loss};
}

template <class Scalar>
Evaluation LinearObjective<Scalar>::descend_termwise(Vector x, Index subset, RandomKey key,
                                                     double step, bool /*precondition*/) {
  const std::span<const Index> rows = rows_.of({subset, subset + 1});
  const double loss = descend_by_row(*this, rows, key, step, x);
  return {loss + penalty_at(x) * fraction_of(rows), loss};
}

template <class Scalar>
double LinearObjective<Scalar>::linearize(Point x) {
  prepared_.resize(examples_.size() * width_);
  Buffer<Scalar> curvatures(examples_.size());
  const auto prepare = [&](Index first, ScoredRows<Scalar> tile) {
    loss_.prepare_hessian(tile, std::span<Scalar>(curvatures).subspan(first, tile.classes.size()));
    std::copy_n(tile.scores, tile.classes.size() * width_, &prepared_[first * width_]);
    return 0.0;
  };
  pass(x, rows_.all(), prepare, 0, {});
  curved_rows_.clear();
  for (Index row = 0; row < examples_.size(); ++row) {
    if (curvatures[row] == 0) continue;
    std::copy_n(&prepared_[row * width_], width_, &prepared_[curved_rows_.size() * width_]);
    curved_rows_.push_back(row);
  }
  return 1;
}

template <class Scalar>
double LinearObjective<Scalar>::hessian_product(Point direction, Vector product) {
  const auto curve = [&](Index first, ScoredRows<Scalar> tile) {
    loss_.apply_hessian(&prepared_[first * width_], tile);
    return 0.0;
  };
  pass(direction, curved_rows_, curve, settings_.alpha, product);
  return fraction_of(curved_rows_);
}

// It is rebuilt once the passes since the last time have cost a few times as much as that. Softmax
// gains most from a fresh one, unless its classes share a matrix.
template <class Scalar>
void LinearObjective<Scalar>::update_preconditioner(Point x) {
  const Index blocks = preconditioner_->blocks();
  double lifetime = 2 * preconditioner_->cost_in_passes();
  if (settings_.loss == LossKind::kSoftmax) lifetime *= blocks == 1 ? 4 : 0.5;
  if (passes_since_preconditioner_ < lifetime && preconditioned_smoothing_ == loss_.smoothing)
    return;
  const auto measure = [&](std::span<const Index> rows, std::span<Scalar> curvatures) {
    const auto keep = [&](Index first, ScoredRows<Scalar> tile) {
      const Index count = std::ssize(tile.classes);
      loss_.prepare_hessian(tile, curvatures.subspan(first, count));
      if (blocks == 1) return 0.0;
      auto own = columns(tile.scores, width_, count).topRows(blocks);  // each output's curvature
      if (settings_.loss == LossKind::kSoftmax) own.array() *= 1 - own.array();
      columns(curvatures.data(), std::ssize(rows), blocks).middleRows(first, count) =
          view(tile.weights, {0, count}).asDiagonal() * own.transpose();
      return 0.0;
    };
    pass(x, rows, keep, 0, {});
  };
  preconditioner_->rebuild(rows_, measure, team_);
  passes_since_preconditioner_ = 0;
  preconditioned_smoothing_ = loss_.smoothing;
}

template <class Scalar>
void LinearObjective<Scalar>::visit_state(StateVisitor& visitor) {
  visitor.number("preconditioner.age", passes_since_preconditioner_);
  visitor.number("preconditioner.smoothing", preconditioned_smoothing_);
  if (!std::isnan(preconditioned_smoothing_)) preconditioner_->visit_state(visitor);
}

template <class Scalar>
bool LinearObjective<Scalar>::has_full_preconditioner() const {
  return preconditioner_->is_full();
}

template <class Scalar>
void LinearObjective<Scalar>::precondition(Range tile, const Scalar* input, Scalar* output) const {
  preconditioner_->apply(tile, input, output);
}

template <class Scalar>
Index LinearObjective<Scalar>::packed_size() const {
  return (columns_ + (settings_.intercept ? 1 : 0)) * settings_.outputs;
}

template <class Scalar>
void LinearObjective<Scalar>::pack(Point x, Vector packed) const {
  const Index rows = packed_size() / settings_.outputs;
  if (width_ == settings_.outputs) return void(std::copy_n(x.data(), packed.size(), packed.data()));
  columns(packed.data(), settings_.outputs, rows) =
      columns(x.data(), width_, rows).topRows(settings_.outputs);
}

template <class Scalar>
void LinearObjective<Scalar>::unpack(Point packed, Vector x) const {
  const Index rows = packed_size() / settings_.outputs;
  std::ranges::fill(x, 0);
  if (width_ == settings_.outputs) return void(std::ranges::copy(packed, x.begin()));
  columns(x.data(), width_, rows).topRows(settings_.outputs) =
      columns(packed.data(), settings_.outputs, rows);
}

template class LinearObjective<float>;
template class LinearObjective<double>;

}  // namespace hamsi::linear
