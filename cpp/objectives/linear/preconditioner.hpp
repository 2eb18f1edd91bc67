#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "objectives/linear/objective.hpp"

namespace hamsi::linear {

// The inverse of sum of h x x' + alpha I, where h is a row's curvature. For one class against the
// rest that is the Hessian itself, so the solvers do not feel the features' scales. Softmax's
// classes have a matrix each too, with h = p (1 - p), which on Fashion-MNIST cuts the passes to
// a quarter. Where that costs too much they share one, with their mean curvature.
//
// The full form is estimated from a sample of the rows. It centres the features, which separates
// the intercept from the weights. Data with many columns gets only the diagonal,
// which is centred too unless the data is sparse.
template <class Scalar>
class Preconditioner {
 public:
  // Sets these rows' curvatures: all for the first block, then all for the second, and so on.
  using Measure = FunctionRef<void(std::span<const Index> rows, std::span<Scalar> curvatures)>;

  Preconditioner(const Examples<Scalar>& examples, const Settings& settings,
                 const Survey<Scalar>& survey, Index width);

  // The bytes of the diagonal form, at their peak. The full form is chosen only where it is small.
  [[nodiscard]] static double bytes(const Features<Scalar>& features, const Settings& settings,
                                    Index parts);

  [[nodiscard]] bool is_full() const { return full_; }
  // Centring couples every weight with the intercept, so it needs all of x as one tile.
  [[nodiscard]] bool is_centred() const { return full_ || is_dense(examples_.features); }
  [[nodiscard]] double cost_in_passes() const { return cost_in_passes_; }
  [[nodiscard]] Index blocks() const { return std::ssize(blocks_); }

  void rebuild(const RowPartition& rows, Measure measure, const Team& team);
  void apply(Range tile, const Scalar* input, Scalar* output) const;
  void visit_state(StateVisitor& visitor);

 private:
  using Vector = Eigen::Vector<Scalar, Eigen::Dynamic>;
  using Table = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

  struct Block {
    Vector mean;
    Table cholesky;
    Vector gains;  // by feature and then for the intercept; the full form uses only the last
  };

  [[nodiscard]] bool rebuild_from_some(const RowPartition& rows, Measure measure, const Team& team);
  void rebuild_from(std::span<const Index> rows, std::span<const Scalar> curvatures,
                    const Team& team);
  template <class Rows>
  void rebuild(Block& block, const Rows& x, std::span<const Index> rows,
               std::span<const Scalar> curvatures, const Team& team) const;
  // Multiplies by a block's inverse. Both have a column for each feature and for the intercept.
  void solve(const Block& block, Eigen::Ref<const Table> given, Eigen::Ref<Table> result) const;

  const Examples<Scalar>& examples_;
  const Settings& settings_;
  Index columns_;
  Index width_;
  Index all_rows_;
  Index sample_size_;
  std::vector<Block> blocks_;
  bool full_;
  double cost_in_passes_;
};

}  // namespace hamsi::linear
