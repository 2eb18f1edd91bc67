#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "objectives/objective.hpp"
#include "support/buffer.hpp"
#include "support/function_ref.hpp"

// The interface between every solver and the training loop. It is declared in this layer because a
// solver that needs one model's structure lives beside that model's objective.
namespace hamsi {

enum class EpochStatus : std::uint8_t {
  kExploring,   // a small decrease would say nothing about convergence
  kDescending,  // a small decrease would mean convergence
  kStationary,  // no step lowers the objective at this precision
  kCutShort,    // the stop hook ended the epoch, and x is as it was before
  kDiverged,    // no step size gave a finite objective
};

struct Epoch {
  EpochStatus status;
  Evaluation evaluation;  // at the new x; an incremental solver sums the terms as it met them
  double passes;          // visits to terms, over the number of terms
  std::optional<double> gap = std::nullopt;  // a proven bound on the distance to the minimum value
  std::optional<double> gradient_bound = std::nullopt;  // a looser one, from the gradient
  bool is_exact = false;  // whether the evaluation is from one whole pass at the new x
};

// Asked between subsets or batches, on the calling thread, whether to end the epoch now.
using StopHook = FunctionRef<bool()>;

template <class Scalar>
class Solver {
 public:
  // Starts from a packed point. The objective must outlive the solver.
  Solver(Objective<Scalar>& objective, std::span<const Scalar> start)
      : objective_(objective), x_(objective.size()) {
    objective.unpack(start, x_);
  }
  virtual ~Solver() = default;

  // Advances x by one epoch.
  virtual Epoch advance(StopHook should_stop) = 0;

  // Shows the visitor everything that later epochs depend on.
  virtual void visit_state(StateVisitor& visitor) {
    visitor.array("x", x_);
    objective_.visit_state(visitor);
  }

  [[nodiscard]] Objective<Scalar>& objective() const { return objective_; }
  [[nodiscard]] std::span<const Scalar> x() const { return x_; }

 protected:
  Objective<Scalar>& objective_;
  Buffer<Scalar> x_;
};

}  // namespace hamsi
