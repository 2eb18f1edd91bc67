#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "objectives/linear/examples.hpp"
#include "objectives/loss.hpp"
#include "objectives/objective.hpp"
#include "objectives/row_partition.hpp"
#include "support/buffer.hpp"
#include "support/footprint.hpp"

namespace hamsi::linear {

template <class Scalar>
class Preconditioner;

struct Settings {
  LossKind loss;
  Index outputs;
  double alpha;
  bool intercept;
  Index subsets;
  bool allows_full_preconditioner;
};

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
  [[nodiscard]] const Survey<Scalar>& surveyed() const { return survey_; }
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
  // One part's work space.
  struct Worker {
    std::vector<Scalar> gathered;
    std::vector<std::int32_t> classes;
    std::vector<Scalar> weights;
    Buffer<Scalar> scores;
    Buffer<Scalar> sums;
    Buffer<Scalar> by_output;  // the weights and then their sums, transposed for a DenseTile
  };
  // Gets the position of a tile's first row in the list, and turns its scores into slopes.
  using TileStep = FunctionRef<double(Index first, ScoredRows<Scalar> rows)>;

  // The one pass over the data. Scores the listed rows by x, a tile at a time, and returns the sum
  // of step(tile). Unless `sums` is empty, sets it to the features' product with the slopes, plus
  // `penalty` times the weights in x. Both are over all processes.
  double pass(Point x, std::span<const Index> rows, TileStep step, double penalty, Vector sums);
  // One part's share of a pass: these positions in the list. If `adds`, it sets the worker's sums.
  double pass_share(Worker& worker, Point x, std::span<const Index> rows, Range mine, TileStep step,
                    bool adds) const;
  Evaluation evaluate_rows(Point x, std::span<const Index> rows, Vector gradient);
  [[nodiscard]] double penalty_at(Point x) const;
  // The share of all terms that these rows are, together with those of the other processes.
  [[nodiscard]] double fraction_of(std::span<const Index> rows) const;

  Examples<Scalar> examples_;
  Settings settings_;
  Team team_;
  Loss<Scalar> loss_;
  Survey<Scalar> survey_;
  Index columns_;
  Index width_;
  Index stride_by_output_;  // 0 unless several outputs gain from a DenseTile
  Index tile_rows_;
  std::vector<Range> tiles_;
  RowPartition rows_;
  std::vector<Worker> workers_;
  Buffer<Scalar> batch_gradient_;
  std::vector<Index> curved_rows_;  // those with any curvature at the linearized point
  std::vector<Scalar> prepared_;    // by curved row, for Loss::apply_hessian
  std::unique_ptr<Preconditioner<Scalar>> preconditioner_;
  double passes_since_preconditioner_ = 0;
  double preconditioned_smoothing_ = std::numeric_limits<double>::quiet_NaN();  // until it is built
};

}  // namespace hamsi::linear
