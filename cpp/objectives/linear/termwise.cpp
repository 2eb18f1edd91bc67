#include "objectives/linear/termwise.hpp"

#include <utility>
#include <vector>

#include "objectives/feature_kernels.hpp"
#include "support/eigen_views.hpp"

namespace hamsi::linear {

// The weights are kept as scale * x, so that the penalty's step costs one multiplication and a
// sparse row touches only its own weights.
template <class Scalar>
double descend_by_row(const LinearObjective<Scalar>& objective, std::span<const Index> rows,
                      RandomKey key, double step, std::span<Scalar> x) {
  const Examples<Scalar>& examples = objective.examples();
  const Settings& settings = objective.settings();
  const Index width = objective.width();
  const Permutation order(std::ssize(rows), key);
  const auto length = static_cast<Scalar>(step * static_cast<double>(objective.terms()));
  std::vector<Scalar> gathered;
  Buffer<Scalar> row_scores(width);
  auto weights = view(x, {0, examples.columns() * width});
  auto intercept = view(x, {weights.size(), objective.size()});
  auto scores = view(row_scores, {0, width});
  const std::vector<Scalar> no_offsets(width);
  double scale = 1;
  double loss = 0;
  const auto descend = [&](const auto& features, Index row) {
    const RowTile product(features, {&row, 1}, width, gathered);
    product.multiply(x.data(), no_offsets.data(), scores.data());
    scores = static_cast<Scalar>(scale) * scores + intercept;
    loss += objective.loss().differentiate(
        {scores.data(), width, examples.classes.subspan(row, 1), examples.weights.subspan(row, 1)});
    if (settings.intercept) intercept -= length * scores;
    scores *= -length / static_cast<Scalar>(scale);
    product.accumulate(scores.data(), x.data());
    scale /= 1 + step * settings.alpha;
    if (scale < 1e-3) weights *= static_cast<Scalar>(std::exchange(scale, 1));
  };
  objective.team().limited_to(1).run([&](int) {
    std::visit(
        [&](const auto& features) {
          for (Index position = 0; position < std::ssize(rows); ++position)
            descend(features, rows[order[position]]);
        },
        examples.features);
  });
  weights *= static_cast<Scalar>(scale);
  return loss;
}

template double descend_by_row(const LinearObjective<float>&, std::span<const Index>, RandomKey,
                               double, std::span<float>);
template double descend_by_row(const LinearObjective<double>&, std::span<const Index>, RandomKey,
                               double, std::span<double>);

}  // namespace hamsi::linear
