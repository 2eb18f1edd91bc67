#pragma once

#include <numeric>
#include <span>
#include <type_traits>
#include <vector>

#include "support/range.hpp"
#include "support/sizes.hpp"

namespace hamsi {

// The processes that share one fit: the seam through which every sum across them passes. This base
// is a process on its own, for which nothing needs adding. MPI plugs in from Python.
//
// All processes must make the same calls in the same order, from the calling thread and outside
// parallel regions. All then get the same bits, and so take the same decisions.
class Peers {
 public:
  virtual ~Peers() = default;

  [[nodiscard]] virtual int rank() const { return 0; }
  [[nodiscard]] virtual int count() const { return 1; }

  // These replace each number with its sum, or its maximum, over all processes.
  virtual void sum(std::span<float> /*numbers*/) const {}
  virtual void sum(std::span<double> /*numbers*/) const {}
  virtual void maximize(std::span<double> /*numbers*/) const {}

  // Whether any process wants the epoch to end.
  [[nodiscard]] virtual bool should_stop(bool wanted_here) const { return wanted_here; }

  [[nodiscard]] bool is_alone() const { return count() == 1; }
  // The process that answers for whatever all of them hold a copy of.
  [[nodiscard]] bool leads() const { return rank() == 0; }

  [[nodiscard]] Range share_of(Range work) const { return work.share(rank(), count()); }

  template <class Number>
  [[nodiscard]] Number total(Number own) const {
    auto number = static_cast<double>(own);
    sum(std::span(&number, 1));
    return checked<Number>(number, own);
  }

  // The total over the processes of lower rank.
  template <class Number>
  [[nodiscard]] Number total_before(Number own) const {
    std::vector<double> by_rank(count());
    by_rank[rank()] = static_cast<double>(own);
    sum(by_rank);
    return checked<Number>(std::reduce(by_rank.begin(), by_rank.begin() + rank()), 0);
  }

 private:
  // Counts go on to size arrays, and the sums come from outside the core.
  template <class Number>
  static Number checked(double sum, Number least) {
    if constexpr (std::is_integral_v<Number>) {
      require(sum >= static_cast<double>(least) && sum <= static_cast<double>(kMostNumbers),
              "the processes' counts do not add up");
    }
    return static_cast<Number>(sum);
  }
};

}  // namespace hamsi
