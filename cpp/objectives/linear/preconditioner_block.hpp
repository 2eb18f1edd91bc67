#pragma once

#include <Eigen/Core>
#include <span>
#include <string>

#include "objectives/linear/preconditioner_plan.hpp"
#include "objectives/state.hpp"

namespace hamsi::linear {

// The inverse of one matrix, sum of h x x' + alpha I, where h is a row's curvature.
//
// The full form is estimated from a sample of the rows. It centres the features, which separates
// the intercept from the weights. Data with many columns gets only the diagonal, which is centred
// too unless the data is sparse.
template <class Scalar>
class PreconditionerBlock {
 public:
  using Vector = Eigen::Vector<Scalar, Eigen::Dynamic>;
  using Table = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;

  PreconditionerBlock(const Examples<Scalar>& examples, const Settings& settings,
                      const PreconditionerPlan& plan)
      : features_(examples.features),
        settings_(settings),
        plan_(plan),
        columns_(examples.columns()) {}

  // Estimates the matrix from these rows and their curvatures, and factors it.
  void rebuild(std::span<const Index> rows, std::span<const Scalar> curvatures, const Team& team);

  // Multiplies by the inverse. Both tables have a column for each feature and for the intercept.
  void solve(Eigen::Ref<const Table> given, Eigen::Ref<Table> result) const;

  // The diagonal form's inverse, by feature and then for the intercept. The full form uses only the
  // last.
  [[nodiscard]] const Vector& gains() const { return gains_; }

  void visit_state(StateVisitor& visitor, const std::string& prefix);

 private:
  template <class Rows>
  void estimate(const Rows& x, std::span<const Index> rows, std::span<const Scalar> curvatures,
                const Team& team);

  Features<Scalar> features_;
  Settings settings_;
  PreconditionerPlan plan_;
  Index columns_;
  Vector mean_;
  Table cholesky_;
  Vector gains_;
};

}  // namespace hamsi::linear
