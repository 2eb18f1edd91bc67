#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "objectives/solver.hpp"
#include "objectives/sweep.hpp"
#include "support/require.hpp"

namespace hamsi {

// The limited-memory BFGS approximation H of the inverse Hessian, built on sigma * P from the
// latest pairs (s, y): a change in x, and the change in the gradient that it caused.
//
// With R the upper triangle of S'Y, the two-loop recursion (Nocedal and Wright, Numerical
// Optimization, algorithm 7.4) is two small triangular solves between three sweeps:
//
//   R a = S'g,    r = sigma P (g - Y a),    R'b = diag(R) a - Y'r,    H g = r + S b.
//
// This reads Y once where the compact form reads it twice, and P may change between calls.
template <class Scalar>
class LbfgsMemory {
 public:
  static constexpr Index kMaxPairs = 100;

  LbfgsMemory(const Objective<Scalar>& objective, Index capacity, bool precondition)
      : objective_(objective), precondition_(precondition) {
    require(capacity >= 0 && capacity <= kMaxPairs, "the memory holds 0 to 100 pairs");
    upper_.setZero(capacity, capacity);
    for (Index pair = 0; pair < capacity; ++pair) {
      pairs_.push_back({Buffer<Scalar>(objective.size()), Buffer<Scalar>(objective.size())});
    }
    const Index longest = std::ranges::max(objective.tiles(), {}, &Range::size).size();
    for (int part = 0; part < objective.team().parts(); ++part) scratch_.emplace_back(longest);
  }

  [[nodiscard]] Index size() const { return size_; }

  // From now on sigma can only fall, and a pair is kept only if s'y > min_curvature * |y|.
  void be_cautious(double sigma, double min_curvature) {
    sigma_ = sigma;
    min_curvature_ = min_curvature;
    sigma_only_falls_ = true;
  }

  void clear() {
    size_ = 0;
    sigma_ = 1;
  }

  // Offers the pair s = x - old_x, y = gradient_scale * (gradient - old_gradient), and keeps at
  // most `limit` pairs. The two old vectors are used up: their buffers join the memory.
  void update(const Buffer<Scalar>& x, Buffer<Scalar>& old_x, const Buffer<Scalar>& gradient,
              Buffer<Scalar>& old_gradient, Scalar gradient_scale, Index limit) {
    if (limit == 0) return;
    const Index dropped = std::max<Index>(0, size_ + 1 - limit);
    const Index kept = size_ - dropped;
    const Eigen::VectorXd products =
        sweep_sums(objective_, kept + 2, [&](Range tile, int part, Eigen::VectorXd& sums) {
          auto s = view(old_x, tile);
          auto y = view(old_gradient, tile);
          s = view(x, tile) - s;
          y = gradient_scale * (view(gradient, tile) - y);
          if (!objective_.answers_for(tile)) return;
          for (Index i = 0; i < kept; ++i) sums[i] += view(pairs_[dropped + i].s, tile).dot(y);
          sums[kept] += s.dot(y);
          auto preconditioned = view(scratch_[part], {0, tile.size()});
          precondition(tile, y.data(), preconditioned.data());
          sums[kept + 1] += y.dot(preconditioned);
        });
    // Only positive curvature keeps H positive definite.
    const double sigma = products[kept] / products[kept + 1];
    const bool curved = products[kept] > min_curvature_ * std::sqrt(products[kept + 1]);
    if (!curved || !std::isnormal(static_cast<Scalar>(sigma))) return;

    std::rotate(pairs_.begin(), pairs_.begin() + dropped, pairs_.begin() + size_);
    upper_.topLeftCorner(kept, kept) = upper_.block(dropped, dropped, kept, kept).eval();
    upper_.col(kept).head(kept + 1) = products.head(kept + 1);
    std::swap(pairs_[kept].s, old_x);
    std::swap(pairs_[kept].y, old_gradient);
    size_ = kept + 1;
    sigma_ = sigma_only_falls_ ? std::min(sigma_, sigma) : sigma;
  }

  // Sets direction = factor * H gradient, and returns the sum of finish(tile), which is called on
  // each finished tile while that is still in the cache. The two vectors may be the same.
  template <class Finish>
  double apply(const Buffer<Scalar>& gradient, double factor, Buffer<Scalar>& direction,
               const Finish& finish) {
    const auto triangle = upper_.topLeftCorner(size_, size_);
    const Eigen::VectorXd a =
        triangle.template triangularView<Eigen::Upper>().solve(project_on_steps(gradient));
    const auto start_direction = [&](Range tile, int part) {
      auto residual = view(scratch_[part], {0, tile.size()});
      const double scale = factor * sigma_;
      residual = static_cast<Scalar>(scale) * view(gradient, tile);
      for (Index i = 0; i < size_; ++i) {
        residual -= static_cast<Scalar>(scale * a[i]) * view(pairs_[i].y, tile);
      }
      precondition(tile, residual.data(), direction.data() + tile.begin);
    };
    if (size_ == 0) {
      return sweep_sums(objective_, 1, [&](Range tile, int part, Eigen::VectorXd& sums) {
        start_direction(tile, part);
        sums[0] += finish(tile);
      })[0];
    }
    const Eigen::VectorXd y_products =
        sweep_sums(objective_, size_, [&](Range tile, int part, Eigen::VectorXd& sums) {
          start_direction(tile, part);
          if (!objective_.answers_for(tile)) return;
          for (Index i = 0; i < size_; ++i) {
            sums[i] += view(pairs_[i].y, tile).dot(view(direction, tile));
          }
        });
    const Eigen::VectorXd b = triangle.transpose().template triangularView<Eigen::Lower>().solve(
        factor * triangle.diagonal().cwiseProduct(a) - y_products);
    return sweep_sum(objective_, [&](Range tile) {
      for (Index i = 0; i < size_; ++i) {
        view(direction, tile) += static_cast<Scalar>(b[i]) * view(pairs_[i].s, tile);
      }
      return finish(tile);
    });
  }

  void visit_state(StateVisitor& visitor) {
    visitor.count("pairs", size_, 0, std::ssize(pairs_));
    visitor.number("sigma", sigma_);
    visitor.array("pair_products", numbers_of(upper_));
    for (Index i = 0; i < size_; ++i) {
      visitor.array(std::to_string(i) + ".s", pairs_[i].s);
      visitor.array(std::to_string(i) + ".y", pairs_[i].y);
    }
  }

 private:
  struct Pair {
    Buffer<Scalar> s;
    Buffer<Scalar> y;
  };

  void precondition(Range tile, const Scalar* input, Scalar* output) const {
    if (precondition_) {
      objective_.precondition(tile, input, output);
    } else {
      std::copy_n(input, tile.size(), output);
    }
  }

  [[nodiscard]] Eigen::VectorXd project_on_steps(const Buffer<Scalar>& gradient) const {
    if (size_ == 0) return {};
    return sweep_sums(objective_, size_, [&](Range tile, int, Eigen::VectorXd& sums) {
      if (!objective_.answers_for(tile)) return;
      for (Index i = 0; i < size_; ++i)
        sums[i] += view(pairs_[i].s, tile).dot(view(gradient, tile));
    });
  }

  const Objective<Scalar>& objective_;
  bool precondition_;
  std::vector<Pair> pairs_;  // oldest first
  Index size_ = 0;
  double sigma_ = 1;
  double min_curvature_ = 0;
  bool sigma_only_falls_ = false;
  Eigen::MatrixXd upper_;
  std::vector<Buffer<Scalar>> scratch_;  // one tile for each part
};

}  // namespace hamsi
