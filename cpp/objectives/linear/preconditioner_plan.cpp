#include "objectives/linear/preconditioner_plan.hpp"

#include <algorithm>

namespace hamsi::linear {

template <class Scalar>
PreconditionerPlan plan_preconditioner(const Examples<Scalar>& examples, const Settings& settings,
                                       const RowStatistics<Scalar>& statistics, Index width) {
  // Costs count entries of a pass. A product in the cache is many times faster than that.
  constexpr double kProductSpeed = 20;
  constexpr double kAlwaysAffordable = 2e6;
  constexpr double kMaxPasses = 30;
  constexpr double kMaxNumbers = 4096 * 4096;
  const Index all_rows = statistics.all_rows;
  const Index sample_size = std::min(all_rows, std::max<Index>(2000, 6 * examples.columns()));
  const bool dense = is_dense(examples.features);
  const auto columns = static_cast<double>(examples.columns());
  const auto entries = static_cast<double>(statistics.all_entries);
  const double row_entries = entries / static_cast<double>(all_rows);
  const double pass = 1 + entries * (dense ? 1 : 6) * static_cast<double>(ceil_div(width, 8));
  const double cost = static_cast<double>(sample_size) * row_entries * row_entries *
                          (dense ? 0.5 / kProductSpeed : 2) +
                      columns * columns * (columns / kProductSpeed + 20);
  const double affordable = std::max(kAlwaysAffordable, kMaxPasses * pass);
  const auto outputs = static_cast<double>(settings.outputs);
  const bool each_has_one =
      settings.loss != LossKind::kSoftmax ||
      (outputs * (columns * columns + static_cast<double>(all_rows)) <= kMaxNumbers &&
       outputs * cost <= affordable);
  const Index blocks = each_has_one ? settings.outputs : 1;
  const auto count = static_cast<double>(blocks);
  const bool full = settings.allows_full_preconditioner &&
                    count * columns * columns <= kMaxNumbers && cost <= affordable;
  return {blocks, full, full || dense, all_rows, sample_size, 1 + count * (full ? cost / pass : 1)};
}

template PreconditionerPlan plan_preconditioner(const Examples<float>&, const Settings&,
                                                const RowStatistics<float>&, Index);
template PreconditionerPlan plan_preconditioner(const Examples<double>&, const Settings&,
                                                const RowStatistics<double>&, Index);

}  // namespace hamsi::linear
