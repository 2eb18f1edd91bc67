#pragma once

#include <span>
#include <vector>

#include "objectives/linear/preconditioner_block.hpp"
#include "objectives/row_partition.hpp"

namespace hamsi::linear {

// The inverse of sum of h x x' + alpha I, where h is a row's curvature. For one class against the
// rest that is the Hessian itself, so the solvers do not feel the features' scales. Softmax's
// classes have a matrix each too, with h = p (1 - p), which on Fashion-MNIST cuts the passes to
// a quarter. Where that costs too much they share one, with their mean curvature.
template <class Scalar>
class Preconditioner {
 public:
  // Sets these rows' curvatures: all for the first block, then all for the second, and so on.
  using Measure = FunctionRef<void(std::span<const Index> rows, std::span<Scalar> curvatures)>;

  Preconditioner(const Examples<Scalar>& examples, const Settings& settings,
                 const RowStatistics<Scalar>& statistics, Index width);

  // The bytes of the diagonal form, at their peak. The full form is chosen only where it is small.
  [[nodiscard]] static double bytes(const Features<Scalar>& features, const Settings& settings,
                                    Index parts);

  [[nodiscard]] bool is_full() const { return plan_.is_full; }
  [[nodiscard]] bool is_centred() const { return plan_.is_centred; }
  [[nodiscard]] double cost_in_passes() const { return plan_.cost_in_passes; }
  [[nodiscard]] Index blocks() const { return std::ssize(blocks_); }

  void rebuild(const RowPartition& rows, Measure measure, const Team& team);
  void apply(Range tile, const Scalar* input, Scalar* output) const;
  void visit_state(StateVisitor& visitor);

 private:
  using Block = PreconditionerBlock<Scalar>;
  using Table = typename Block::Table;

  void rebuild_from(std::span<const Index> rows, std::span<const Scalar> curvatures,
                    const Team& team);

  Settings settings_;
  Index width_;
  PreconditionerPlan plan_;
  std::vector<Block> blocks_;
  bool was_refused_ = false;  // whether the last rebuild found one row of each run too few
};

}  // namespace hamsi::linear
