#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>

#include "objectives/features.hpp"
#include "support/buffer.hpp"
#include "support/team.hpp"

namespace hamsi::linear {

// Borrowed rows of features, with a class and a weight each. The weights of all processes add
// up to 1.
template <class Scalar>
struct Examples {
  Features<Scalar> features;
  std::span<const std::int32_t> classes;
  std::span<const Scalar> weights;

  [[nodiscard]] Index size() const { return std::ssize(classes); }
  [[nodiscard]] Index columns() const { return column_count(features); }
};

// What one checking pass over the features finds.
template <class Scalar>
struct RowStatistics {
  Buffer<Scalar> squared_norms;
  Index entries = 0;
  // These are over all processes.
  double mean_squared_norm = 0;
  Index all_entries = 0;
  Index all_rows = 0;
};

// A sparse row's columns are repeated, unsorted or out of range.
struct UntidyRow : std::invalid_argument {
  UntidyRow() : invalid_argument("a sparse row's columns are repeated, unsorted or out of range") {}
};

// Throws UntidyRow at a bad column index, so that the kernels need not check. The squared norm of a
// row that holds NaN or infinity is not finite.
template <class Scalar>
RowStatistics<Scalar> measure_rows(const Examples<Scalar>& examples, const Team& team);

}  // namespace hamsi::linear
