#pragma once

#include <stdexcept>
#include <unordered_set>

#include "objectives/objective.hpp"

namespace hamsi::bindings {

// One call's sole use of an objective's work space, and of the solvers on it. It refuses and does
// not wait, since the other call may be further up this stack: in a term, or in a signal handler.
// Hold the GIL as the use begins and ends.
class ExclusiveUse {
 public:
  template <class Scalar>
  explicit ExclusiveUse(const Objective<Scalar>& objective) : objective_(&objective) {
    if (!in_use().insert(objective_).second) {
      throw std::runtime_error("another call is using this objective; give each thread its own");
    }
  }
  ~ExclusiveUse() { in_use().erase(objective_); }
  ExclusiveUse(const ExclusiveUse&) = delete;
  ExclusiveUse& operator=(const ExclusiveUse&) = delete;

 private:
  static std::unordered_set<const void*>& in_use() {
    static std::unordered_set<const void*> objectives;
    return objectives;
  }

  const void* objective_;
};

}  // namespace hamsi::bindings
