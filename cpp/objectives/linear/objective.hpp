#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "objectives/linear/examples.hpp"
#include "objectives/linear/pass.hpp"
#include "objectives/linear/settings.hpp"
#include "objectives/loss.hpp"
#include "objectives/objective.hpp"
#include "objectives/row_partition.hpp"
#include "support/buffer.hpp"
#include "support/footprint.hpp"

namespace hamsi::linear {

template <class Scalar>
class Preconditioner;

// What a solver will ask of the objective, which decides the memory that a fit takes.
struct SolverNeeds {
  bool dual;
  bool preconditioned;
  bool hessian_products;
};

// f = the weighted mean of loss(W'x + b) + alpha / 2 |W|^2, with one term for each example.
//
// x has a row of outputs for each feature, and one more for the intercept, which has no gradient
// if the model has none. The examples must outlive the objective.
template <class Scalar>
class LinearObjective final : public Objective<Scalar> {
 public:
  using typename Objective<Scalar>::Point, typename Objective<Scalar>::Vector;
  using typename Objective<Scalar>::GradientSink;

  LinearObjective(const Examples<Scalar>& examples, const Settings& settings, const Team& team);
  ~LinearObjective() override;

  [[nodiscard]] static Footprint footprint(const Features<Scalar>& features,
                                           const Settings& settings, SolverNeeds needs,
                                           Index threads);

  [[nodiscard]] const Examples<Scalar>& examples() const { return examples_; }
  [[nodiscard]] const RowStatistics<Scalar>& statistics() const { return statistics_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Loss<Scalar>& loss() const { return loss_; }
  [[nodiscard]] Index width() const { return width_; }

  [[nodiscard]] bool has_full_preconditioner() const;

  // Changes the objective: see Loss::smoothing.
  void set_smoothing(double smoothing) { loss_.smoothing = smoothing; }

  // Like `evaluate` on all terms, and also keeps every row's scores.
  Evaluation evaluate_scores(Point x, Vector scores);

  [[nodiscard]] Index size() const override { return (columns_ + 1) * width_; }
  [[nodiscard]] Index terms() const override { return rows_.terms(); }
  [[nodiscard]] Index subsets() const override { return settings_.subsets; }
  [[nodiscard]] const Team& team() const override { return team_; }
  [[nodiscard]] const std::vector<Range>& tiles() const override { return tiles_; }

  Evaluation evaluate(Point x, Range subsets, RandomKey key, Vector gradient) override;
  Evaluation evaluate_batch(Point x, std::span<const Index> terms, RandomKey key,
                            GradientSink sink) override;

  void visit_state(StateVisitor& visitor) override;

  [[nodiscard]] Index packed_size() const override;
  void pack(Point x, Vector packed) const override;
  void unpack(Point packed, Vector x) const override;

  [[nodiscard]] bool has_preconditioner() const override { return true; }
  void update_preconditioner(Point x) override;
  void precondition(Range tile, const Scalar* input, Scalar* output) const override;

  // The intercept has no penalty, but the loss nearly always curves it far more.
  [[nodiscard]] double least_curvature() const override { return settings_.alpha; }

  [[nodiscard]] bool has_hessian_product() const override { return true; }
  double linearize(Point x) override;
  double hessian_product(Point direction, Vector product) override;

  [[nodiscard]] bool has_termwise_descent() const override { return team_.peers().is_alone(); }
  Evaluation descend_termwise(Vector x, Index subset, RandomKey key, double step,
                              bool precondition) override;

 private:
  using TileStep = typename Pass<Scalar>::TileStep;

  // Runs a pass, and counts it toward the preconditioner's age.
  double pass(Point x, std::span<const Index> rows, TileStep step, double penalty, Vector sums);
  Evaluation evaluate_rows(Point x, std::span<const Index> rows, Vector gradient);
  [[nodiscard]] double penalty_at(Point x) const;
  // The share of all terms that these rows are, together with those of the other processes.
  [[nodiscard]] double fraction_of(std::span<const Index> rows) const;

  Examples<Scalar> examples_;
  Settings settings_;
  Team team_;
  Loss<Scalar> loss_;
  RowStatistics<Scalar> statistics_;
  Index columns_;
  Index width_;
  std::vector<Range> tiles_;
  RowPartition rows_;
  Pass<Scalar> pass_;
  Buffer<Scalar> batch_gradient_;
  std::vector<Index> curved_rows_;  // those with any curvature at the linearized point
  std::vector<Scalar> prepared_;    // by curved row, for Loss::apply_hessian
  std::unique_ptr<Preconditioner<Scalar>> preconditioner_;
  double passes_since_preconditioner_ = 0;
  double preconditioned_smoothing_ = std::numeric_limits<double>::quiet_NaN();  // until it is built
};

}  // namespace hamsi::linear
