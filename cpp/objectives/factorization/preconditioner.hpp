#pragma once

#include <Eigen/Core>
#include <array>

#include "objectives/factorization/layout.hpp"
#include "objectives/factorization/penalty.hpp"
#include "objectives/factorization/ratings.hpp"
#include "support/team.hpp"

namespace hamsi::factorization {

// The Hessian block of a user with n ratings is the sum of v v' over their items, plus the
// penalty. That is roughly n times the items' Gram matrix G, which is the same for all users. So
// P = (a number for each row) x (G + ridge)^-1, and likewise for the items.
//
// Only a few of G's eigenvalues stand above the ridge. So the inverse is exact in a few leading
// directions and one number in the rest, and costs a row O(rank) where it would cost O(rank^2).
class Preconditioner {
 public:
  Preconditioner(const Layout& layout, const Counts& counts, const PenaltyRule& rule);

  void update(const float* x, const Team& team);
  void apply(Range tile, const float* input, float* output) const;

 private:
  // The matrix rest * I + basis * correction, padded like the rows.
  struct Inverse {
    using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    Matrix basis;
    Matrix correction;
    float rest = 0;

    void approximate(Eigen::MatrixXd gram, double ridge);
  };

  [[nodiscard]] Eigen::MatrixXd gram(const float* x, Range side, const Team& team) const;

  Layout layout_;
  Eigen::VectorXf row_shares_;  // of the total weight
  Eigen::VectorXf factor_gains_;
  Eigen::VectorXf bias_gains_;
  std::array<double, 2> ridges_{};   // for users, for items
  std::array<Inverse, 2> inverses_;  // the same
};

}  // namespace hamsi::factorization
