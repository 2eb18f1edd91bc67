#include "objectives/linear/dual.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "objectives/linear/dual_problem.hpp"
#include "support/require.hpp"

namespace hamsi::linear {
namespace {

// An epoch sweeps the rows that matter a few times, and then scores all rows. Those scores give
// the primal value for the duality gap, and choose the next epoch's rows.
template <class Scalar>
class Dual final : public Solver<Scalar> {
 public:
  Dual(LinearObjective<Scalar>& objective, std::span<const Scalar> start,
       const DualSettings& settings)
      : Solver<Scalar>(objective, start),
        linear_(objective),
        key_(settings.seed),
        scores_(objective.terms() * objective.width()) {
    std::ranges::fill(x_, 0);
    std::ranges::fill(scores_, 0);
    for (Index output = 0; output < objective.settings().outputs; ++output) {
      problems_.emplace_back(objective, output);
    }
  }

  Epoch advance(StopHook should_stop) override {
    if (should_stop()) return {EpochStatus::kCutShort, {}, 0};
    const RandomKey key = key_.child(epochs_++);
    const Index outputs = std::ssize(problems_);
    const Eigen::Vector2d sums = linear_.team().limited_to(outputs).sum_shares(
        outputs, Eigen::Vector2d::Zero().eval(), [&](Range mine) {
          Eigen::Vector2d sum = Eigen::Vector2d::Zero();
          for (Index output = mine.begin; output < mine.end; ++output)
            sum += improve(output, key.child(output));
          return sum;
        });
    const Evaluation primal = linear_.evaluate_scores(x_, scores_);
    const double passes = 1 + sums[0] / static_cast<double>(outputs * linear_.terms());
    if (!std::isfinite(primal.value)) return {EpochStatus::kDiverged, primal, passes};
    const double gap = std::max(0.0, primal.value - linear_.settings().alpha * sums[1]);
    return {sums[0] > 0 ? EpochStatus::kExploring : EpochStatus::kStationary, primal, passes, gap};
  }

  void visit_state(StateVisitor& visitor) override {
    Solver<Scalar>::visit_state(visitor);
    visitor.count("epochs", epochs_, 0, std::numeric_limits<std::int32_t>::max());
    visitor.array("scores", scores_);
    for (std::size_t output = 0; output < problems_.size(); ++output) {
      problems_[output].visit_state(visitor, std::to_string(output) + ".");
    }
  }

 private:
  using Solver<Scalar>::x_;

  // Returns the visits to rows, and the dual's lower bound.
  Eigen::Vector2d improve(Index output, RandomKey key) {
    constexpr Index kMinVisits =
        20'000;  // so that a small problem does not live in the Python loop
    const Index width = linear_.width();
    DualProblem<Scalar>& problem = problems_[output];
    problem.choose_rows(scores_.data() + output, width);
    return std::visit(
        [&](const auto& features) {
          const Index visits =
              problem.descend(features, std::max(kMinVisits, linear_.terms() + 1), key);
          for (Index column = 0; column < features.columns; ++column) {
            x_[column * width + output] = problem.weights()[column];
          }
          x_[features.columns * width + output] = problem.intercept();
          return Eigen::Vector2d(static_cast<double>(visits), problem.lower_bound(features));
        },
        linear_.examples().features);
  }

  LinearObjective<Scalar>& linear_;
  RandomKey key_;
  Buffer<Scalar> scores_;
  std::vector<DualProblem<Scalar>> problems_;
  Index epochs_ = 0;
};

}  // namespace

template <class Scalar>
std::unique_ptr<Solver<Scalar>> start_dual(Objective<Scalar>& objective,
                                           std::span<const Scalar> start,
                                           const DualSettings& settings) {
  auto* linear = dynamic_cast<LinearObjective<Scalar>*>(&objective);
  require(linear != nullptr && linear->settings().loss != LossKind::kSoftmax &&
              linear->settings().alpha > 0,
          "dual coordinate descent solves only SVMs and two-class logistic regression, with alpha "
          "above 0; use lbfgs");
  require(objective.peers().is_alone(), "several processes cannot share dual coordinate descent");
  return std::make_unique<Dual<Scalar>>(*linear, start, settings);
}

template std::unique_ptr<Solver<float>> start_dual(Objective<float>&, std::span<const float>,
                                                   const DualSettings&);
template std::unique_ptr<Solver<double>> start_dual(Objective<double>&, std::span<const double>,
                                                    const DualSettings&);

}  // namespace hamsi::linear
