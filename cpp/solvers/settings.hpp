#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "objectives/solver.hpp"
#include "solvers/schedule.hpp"

// The general solvers' settings and constructors, for float and double. The Python classes in
// hamsi.solvers hold the defaults and say what each setting does.
namespace hamsi {

struct LbfgsSettings {
  Index memory;
  bool precondition;
};

struct PaperRules {
  double rate;
  double warmup_rate;
  double power;
  double sigma;
  double min_curvature;
};

struct HamsiSettings {
  Index memory;
  Index final_memory;
  bool precondition;
  double step;
  double merge_below;
  bool random_order;
  std::optional<PaperRules> paper;
  std::uint64_t seed;
};

struct NewtonSettings {
  bool trust_region;
  Index max_products;
  bool precondition;
};

struct AdamSettings {
  double beta2;
  double epsilon;
};

struct SgdSettings {
  Index batch_size;
  Schedule schedule;
  bool precondition;
  double momentum;
  std::optional<AdamSettings> adam;
  std::uint64_t seed;
};

template <class Scalar>
struct GeneralSolvers {
  using Point = std::span<const Scalar>;
  using Started = std::unique_ptr<Solver<Scalar>>;

  static Started lbfgs(Objective<Scalar>& objective, Point start, const LbfgsSettings& settings);
  static Started hamsi(Objective<Scalar>& objective, Point start, const HamsiSettings& settings);
  static Started newton(Objective<Scalar>& objective, Point start, const NewtonSettings& settings);
  static Started sgd(Objective<Scalar>& objective, Point start, const SgdSettings& settings);
};

}  // namespace hamsi
