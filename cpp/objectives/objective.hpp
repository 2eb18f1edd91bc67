#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "objectives/state.hpp"
#include "support/function_ref.hpp"
#include "support/random.hpp"
#include "support/range.hpp"
#include "support/team.hpp"

namespace hamsi {

// The sum of some terms of an objective.
struct Evaluation {
  double value = 0;
  double loss = 0;  // the value without the penalty

  void operator+=(const Evaluation& other) {
    value += other.value;
    loss += other.loss;
  }

  [[nodiscard]] Evaluation summed_over(const Peers& peers) const {
    std::array sums{value, loss};
    peers.sum(sums);
    return {sums[0], sums[1]};
  }
};

// A finite sum f(x), whose terms are partitioned into subsets. It knows its data and no solver.
//
// One objective serves one solver at a time. Gradients have the size of x, and a random key fixes
// whatever is random in a term, such as a dropout mask.
//
// Several processes may each hold some of the terms. Their counts, values and gradients are still
// those of the whole sum, so a solver does not notice.
template <class Scalar>
class Objective {
 public:
  using Point = std::span<const Scalar>;
  using Vector = std::span<Scalar>;

  // Receives a finished part of a batch's gradient, for the given range of x, which it may then
  // change. `gain` is how many times longer than the nominal step this range can safely move.
  // Several threads may call it at once, for ranges that do not overlap.
  using GradientSink = FunctionRef<void(Range range, const Scalar* gradient, Scalar gain)>;

  virtual ~Objective() = default;

  [[nodiscard]] virtual Index size() const = 0;
  [[nodiscard]] virtual Index terms() const = 0;
  [[nodiscard]] virtual Index subsets() const = 0;
  [[nodiscard]] virtual const Team& team() const = 0;

  // Cuts x into pieces that fit in the cache. Solvers fuse their vector work tile by tile.
  [[nodiscard]] virtual const std::vector<Range>& tiles() const = 0;

  [[nodiscard]] const Peers& peers() const { return team().peers(); }

  // The sum of a range of subsets and, unless `gradient` is empty, its gradient.
  virtual Evaluation evaluate(Point x, Range subsets, RandomKey key, Vector gradient) = 0;

  // The sum of the given terms. Its gradient goes to `sink`; ranges where it is zero may be left
  // out.
  virtual Evaluation evaluate_batch(Point x, std::span<const Index> terms, RandomKey key,
                                    GradientSink sink) = 0;

  // --- What an objective may offer ---

  // Whether this process adds the tile to sums over x. It must if no other holds the tile, and of
  // the processes that hold copies of a tile, just one may.
  [[nodiscard]] virtual bool answers_for(Range /*tile*/) const { return peers().leads(); }

  // Shows the visitor whatever the objective carries from one epoch to the next.
  virtual void visit_state(StateVisitor& /*visitor*/) {}

  // x may be padded for speed. Callers outside the core see it packed.
  [[nodiscard]] virtual Index packed_size() const { return size(); }
  virtual void pack(Point x, Vector packed) const { std::ranges::copy(x, packed.begin()); }
  virtual void unpack(Point packed, Vector x) const { std::ranges::copy(packed, x.begin()); }

  // A positive definite approximation P of the inverse Hessian, with a block for each tile.
  // `precondition` sets output = P input, where both hold just that tile and do not overlap.
  [[nodiscard]] virtual bool has_preconditioner() const { return false; }
  virtual void update_preconditioner(Point /*x*/) {}
  virtual void precondition(Range tile, const Scalar* input, Scalar* output) const {
    std::copy_n(input, tile.size(), output);
  }

  // Products with the Hessian at the point last given to `linearize`. Both return the passes over
  // the terms that they took.
  [[nodiscard]] virtual bool has_hessian_product() const { return false; }
  virtual double linearize(Point /*x*/) { return 0; }
  virtual double hessian_product(Point /*direction*/, Vector /*product*/) { return 0; }

  // A lower bound on the curvature, or 0. With it, the gradient bounds the distance to the minimum.
  [[nodiscard]] virtual double least_curvature() const { return 0; }

  // Whether terms depend on the key. Under a key that is not set, nothing is random.
  [[nodiscard]] virtual bool is_random() const { return false; }

  // Moves x back within its constraints. Only the mini-batch solver honours them.
  virtual void project(Vector /*x*/) const {}

  // Shortens one tile of a step that no line search will check.
  virtual void limit_step(Range /*tile*/, Scalar* /*step*/) const {}

  // A fused loop that takes x -= step * terms() * gradient for each term of one subset in turn,
  // and returns the sum of those terms as it met them. To `precondition`, it may scale the step for
  // each part of x.
  [[nodiscard]] virtual bool has_termwise_descent() const { return false; }
  virtual Evaluation descend_termwise(Vector /*x*/, Index /*subset*/, RandomKey /*key*/,
                                      double /*step*/, bool /*precondition*/) {
    return {};
  }
};

}  // namespace hamsi
