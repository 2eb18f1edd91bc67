#pragma once

#include <cmath>
#include <cstdint>

#include "solvers/settings.hpp"

// The two policies of the HAMSI solver: ours, and the paper's. They have the same members.
namespace hamsi {

enum class CycleStatus : std::uint8_t { kAccepted, kNoisy, kOvershot, kCutShort };

// What a rule knows about one visit to a group of subsets.
struct SubsetVisit {
  Index number;        // counted from 1, through all cycles
  double scaled_step;  // the solver's step, times the rule's `gradient_scale`
  bool has_all_pairs;  // whether the memory is full, and holds at least one curvature pair
};

struct SubsetStep {
  double length;
  bool is_quasi_newton;  // or else it follows the plain gradient
};

// A constant step under safeguards: a cycle that gains nothing is undone and tried again.
//
// Many subsets win early and one wins late. Whenever a cycle gains little, neighbouring subsets
// merge, and the last one is handed to L-BFGS with the pairs found so far.
class SafeguardedRule {
 public:
  static constexpr int kMaxAttempts = 80;
  static constexpr bool kEndsWithLbfgs = true;
  static constexpr bool kLimitsSteps = true;

  explicit SafeguardedRule(double merge_below) : merge_below_(merge_below) {}

  void configure(auto& /*memory*/) const {}

  // Turns the gradient of this share of the subsets into an estimate of the whole one.
  [[nodiscard]] static double gradient_scale(double share) { return 1 / share; }

  [[nodiscard]] static SubsetStep step(SubsetVisit visit) { return {visit.scaled_step, true}; }

  // `gain` is the fraction by which the subset that a cycle visits twice fell.
  [[nodiscard]] static CycleStatus judge(double gain) {
    constexpr double kNoiseMargin = 0.1;
    if (gain > 0) return CycleStatus::kAccepted;
    return gain >= -kNoiseMargin ? CycleStatus::kNoisy : CycleStatus::kOvershot;
  }

  [[nodiscard]] bool merges_after(double gain) const { return gain < merge_below_; }

 private:
  double merge_below_;
};

// The paper's rule, which has no safeguards. Visit t has a step of (rate t)^-power, and follows the
// plain gradient until the memory is full.
class PaperRule {
 public:
  static constexpr int kMaxAttempts = 1;
  static constexpr bool kEndsWithLbfgs = false;
  static constexpr bool kLimitsSteps = false;

  explicit PaperRule(const PaperRules& settings) : settings_(settings) {}

  void configure(auto& memory) const {
    memory.be_cautious(settings_.sigma, settings_.min_curvature);
  }

  [[nodiscard]] static double gradient_scale(double /*share*/) { return 1; }

  [[nodiscard]] SubsetStep step(SubsetVisit visit) const {
    const double rate = visit.has_all_pairs ? settings_.rate : settings_.warmup_rate;
    return {std::pow(rate * static_cast<double>(visit.number), -settings_.power),
            visit.has_all_pairs};
  }

  [[nodiscard]] static CycleStatus judge(double /*gain*/) { return CycleStatus::kAccepted; }
  [[nodiscard]] static bool merges_after(double /*gain*/) { return false; }

 private:
  PaperRules settings_;
};

}  // namespace hamsi
