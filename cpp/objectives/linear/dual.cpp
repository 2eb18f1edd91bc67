#include "objectives/linear/dual.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "objectives/linear/entropy_dual.hpp"
#include "objectives/linear/gram.hpp"
#include "objectives/linear/hinge_dual.hpp"
#include "support/require.hpp"

namespace hamsi::linear {
namespace {

// An epoch sweeps the rows that matter a few times, and then scores all rows. Those scores give
// the primal value for the duality gap, and choose the next epoch's rows.
template <class Scalar, class Problem>
class Dual final : public Solver<Scalar> {
 public:
  Dual(LinearObjective<Scalar>& objective, std::span<const Scalar> start,
       const DualSettings& settings, Index problems)
      : Solver<Scalar>(objective, start),
        linear_(objective),
        key_(settings.seed),
        scores_(objective.terms() * objective.width()) {
    std::ranges::fill(x_, 0);
    std::ranges::fill(scores_, 0);
    if (Gram<Scalar>::suits(objective)) gram_.emplace(objective);
    const Team team = problems == 1 && !gram_ ? objective.team() : Team(1, 1);
    for (Index output = 0; output < problems; ++output)
      problems_.emplace_back(objective, output, team);
  }

  Epoch advance(StopHook should_stop) override {
    if (should_stop()) return {EpochStatus::kCutShort, {}, 0};
    const RandomKey key = key_.child(epochs_++);
    const double visits =
        sum_over_problems([&](Index i) { return static_cast<double>(improve(i, key.child(i))); });
    const Evaluation primal = linear_.evaluate_scores(x_, scores_);
    const double passes = 1 + visits / static_cast<double>(std::ssize(problems_) * linear_.terms());
    if (!std::isfinite(primal.value)) return {EpochStatus::kDiverged, primal, passes};
    const double bound = sum_over_problems([&](Index i) { return lower_bound(problems_[i]); });
    const double gap = std::max(0.0, primal.value - linear_.settings().alpha * bound);
    return {visits > 0 ? EpochStatus::kExploring : EpochStatus::kStationary, primal, passes, gap};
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

  // Returns the visits to rows.
  Index improve(Index output, RandomKey key) {
    Problem& problem = problems_[output];
    const auto descend = [&](const auto& rows) {
      return problem.descend(rows, scores_.data(), key);
    };
    Index visits = 0;
    if (gram_) {
      const Index width = linear_.width();
      const DeferredRows<Scalar> rows(*gram_, &scores_[output], width,
                                      x_[x_.size() - width + output]);
      visits = descend(rows);
      rows.settle(problem.weights(), problems_.size() == 1 ? linear_.team() : Team(1, 1));
    } else {
      visits = std::visit(descend, linear_.examples().features);
    }
    problem.write_into(x_);
    return visits;
  }

  [[nodiscard]] double lower_bound(const Problem& problem) const {
    return std::visit(
        [&](const auto& features) { return problem.lower_bound(features, scores_.data()); },
        linear_.examples().features);
  }

  template <class Body>
  double sum_over_problems(const Body& body) {
    const Index count = std::ssize(problems_);
    if (count == 1) return body(0);  // It has the team to itself.
    return linear_.team().limited_to(count).sum_shares(count, 0.0, [&](Range mine) {
      double sum = 0;
      for (Index index = mine.begin; index < mine.end; ++index) sum += body(index);
      return sum;
    });
  }

  LinearObjective<Scalar>& linear_;
  RandomKey key_;
  Buffer<Scalar> scores_;
  std::optional<Gram<Scalar>> gram_;
  std::vector<Problem> problems_;
  Index epochs_ = 0;
};

bool has_entropy_dual(LossKind loss) {
  return loss == LossKind::kLogistic || loss == LossKind::kSoftmax;
}

}  // namespace

template <class Scalar>
std::unique_ptr<Solver<Scalar>> start_dual(Objective<Scalar>& objective,
                                           std::span<const Scalar> start,
                                           const DualSettings& settings) {
  auto* linear = dynamic_cast<LinearObjective<Scalar>*>(&objective);
  require(linear != nullptr && linear->settings().alpha > 0,
          "dual coordinate descent solves only linear models, with alpha above 0; use lbfgs");
  require(objective.peers().is_alone(), "several processes cannot share dual coordinate descent");
  if (has_entropy_dual(linear->settings().loss)) {
    return std::make_unique<Dual<Scalar, EntropyDual<Scalar>>>(*linear, start, settings, 1);
  }
  return std::make_unique<Dual<Scalar, HingeDual<Scalar>>>(*linear, start, settings,
                                                           linear->settings().outputs);
}

template <class Scalar>
double dual_bytes(const Features<Scalar>& features, const Settings& settings) {
  const Index rows = row_count(features);
  const Index width = padded_outputs<Scalar>(settings.outputs);
  const double problems = has_entropy_dual(settings.loss)
                              ? EntropyDual<Scalar>::bytes(rows, width)
                              : HingeDual<Scalar>::bytes(rows, settings.outputs);
  const double scores = bytes_of<Scalar>(rows, width);
  return problems + scores + Gram<Scalar>::bytes(features, settings);
}

template double dual_bytes(const Features<float>&, const Settings&);
template double dual_bytes(const Features<double>&, const Settings&);
template std::unique_ptr<Solver<float>> start_dual(Objective<float>&, std::span<const float>,
                                                   const DualSettings&);
template std::unique_ptr<Solver<double>> start_dual(Objective<double>&, std::span<const double>,
                                                    const DualSettings&);

}  // namespace hamsi::linear
