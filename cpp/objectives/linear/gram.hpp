#pragma once

#include <Eigen/Core>
#include <vector>

#include "objectives/feature_kernels.hpp"
#include "objectives/linear/objective.hpp"

namespace hamsi::linear {

// The products of every pair of dense rows. With these, a dual solver's step costs a number for
// each row, and not two for each column.
//
// They are kept as cosines in single precision, which is twice as fast and cannot overflow. Every
// epoch starts from exact scores, so the rounding does not add up.
template <class Scalar>
class Gram {
 public:
  // Whether the products are likely to cost less than they save.
  [[nodiscard]] static bool suits(const LinearObjective<Scalar>& objective);
  // The bytes of the products, or 0 if the shape of the problem alone rules them out.
  [[nodiscard]] static double bytes(const Features<Scalar>& features, const Settings& settings);

  explicit Gram(const LinearObjective<Scalar>& objective);

  [[nodiscard]] const DenseRows<Scalar>& features() const { return x_; }
  [[nodiscard]] Scalar norm(Index row) const { return norms_[row]; }
  [[nodiscard]] const float* cosines(Index row) const { return &cosines_[row * stride_]; }

 private:
  void fill_band(Range band);

  DenseRows<Scalar> x_;
  Index stride_;
  std::vector<Scalar> norms_;
  Buffer<float> cosines_;
};

// Stands in for the features during an epoch. It leaves the weights alone until `settle`, and
// meanwhile follows what the steps do to the rows' products with them.
template <class Scalar>
class DeferredRows {
 public:
  // `scores` has `stride` numbers for each row, and the first is its product plus `intercept`.
  DeferredRows(const Gram<Scalar>& gram, const Scalar* scores, Index stride, Scalar intercept)
      : gram_(gram), scores_(scores), stride_(stride), intercept_(intercept) {
    moves_.setZero(gram.features().rows);
    owed_.setZero(gram.features().rows);
  }

  // Adds all steps so far to the weights.
  void settle(Scalar* weights, const Team& team) const;

  friend Scalar dot_row(const DeferredRows& x, Index row, const Scalar* /*weights*/) {
    return x.scores_[row * x.stride_] - x.intercept_ + x.gram_.norm(row) * x.moves_[row];
  }

  friend void add_row(const DeferredRows& x, Index row, Scalar scale, Scalar* /*weights*/) {
    const float* const cosines = x.gram_.cosines(row);
    const Scalar length = scale * x.gram_.norm(row);
    Scalar* __restrict const moves = x.moves_.data();
    for (Index other = 0; other < x.moves_.size(); ++other) moves[other] += length * cosines[other];
    x.owed_[row] += scale;
  }

  friend void prefetch_row_start(const DeferredRows& /*x*/, Index /*row*/) {}
  friend void prefetch_row(const DeferredRows& x, Index row, Index /*count*/) {
    prefetch_span(x.gram_.cosines(row), x.moves_.size());
  }

 private:
  const Gram<Scalar>& gram_;
  const Scalar* scores_;
  Index stride_;
  Scalar intercept_;
  // These two take the place of the weights, which the features' kernels may change.
  mutable Eigen::VectorX<Scalar> moves_;  // of the weights, along each row
  mutable Eigen::VectorX<Scalar> owed_;   // the multiple of each row that the weights lack
};

}  // namespace hamsi::linear
