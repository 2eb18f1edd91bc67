#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "objectives/loss.hpp"
#include "objectives/network/network.hpp"
#include "objectives/objective.hpp"
#include "support/footprint.hpp"

namespace hamsi::network {

// Borrowed examples. The weights of all processes add up to 1.
struct Examples {
  AnyFeatures features;
  std::span<const std::int32_t> classes;
  std::span<const float> targets;  // a row for each example, for the squared loss only
  std::span<const float> weights;
};

struct Settings {
  LossKind loss;
  double alpha;
  std::optional<float> max_norm;  // of the weights into one hidden unit
  Index subsets;
};

// f = the weighted mean loss of a network's outputs + alpha / 2 |weights|^2, with one term for each
// example. Under a key that is set, units drop out. The examples must outlive the objective.
//
// If the rows stay sparse, the penalty on a column's weights is shared among the terms that have
// that column, so that a batch touches no others. A column that no row has is not penalized.
class NetworkObjective : public Objective<float> {
 public:
  // The loss over all the examples at a packed point, with no unit dropped. If the rows stay
  // sparse, it reads the first layer's weights where they lie, since they may be far more than it
  // needs.
  [[nodiscard]] virtual double mean_loss(Point packed) const = 0;
};

std::unique_ptr<NetworkObjective> make_objective(const Architecture& architecture,
                                                 const Examples& examples, const Settings& settings,
                                                 const Team& team);

// `sizes` runs from the features to the outputs. The targets of a regression are not counted.
Footprint footprint(Index rows, bool dense, std::span<const Index> sizes, Index parts);

}  // namespace hamsi::network
