#pragma once

#include "objectives/linear/examples.hpp"
#include "objectives/linear/settings.hpp"

namespace hamsi::linear {

// The form of a linear model's preconditioner.
struct PreconditionerPlan {
  Index blocks;           // one for each output, or one that they share
  bool is_full;           // or else diagonal
  bool is_centred;        // This couples every weight with the intercept, so x must be one tile.
  Index all_rows;         // of all processes
  Index sample_size;      // of the rows from which the full form is estimated
  double cost_in_passes;  // of one rebuild
};

// Chooses the richest form whose rebuilding costs no more than a few dozen passes over the data.
template <class Scalar>
PreconditionerPlan plan_preconditioner(const Examples<Scalar>& examples, const Settings& settings,
                                       const RowStatistics<Scalar>& statistics, Index width);

}  // namespace hamsi::linear
