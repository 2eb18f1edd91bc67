#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "objectives/linear/examples.hpp"
#include "objectives/linear/settings.hpp"
#include "objectives/objective.hpp"
#include "support/buffer.hpp"

namespace hamsi::linear {

// The one pass over the data, from which values, gradients and curvatures all come. It scores some
// rows a tile at a time, and multiplies their slopes back while the tile is still in the cache.
template <class Scalar>
class Pass {
 public:
  using Point = std::span<const Scalar>;
  // Gets the position of a tile's first row in the list, and turns its scores into slopes.
  using TileStep = FunctionRef<double(Index first, ScoredRows<Scalar> rows)>;

  // The objective gives the tiles of x. It and the examples must outlive the pass.
  Pass(const Objective<Scalar>& objective, const Examples<Scalar>& examples,
       const Settings& settings, const RowStatistics<Scalar>& statistics, const Team& team);

  // As many of the team's parts as these features have work for.
  [[nodiscard]] static Team team_for(const Features<Scalar>& features, const Team& team);

  // Scores the listed rows by x, and returns the sum of step(tile). Unless `sums` is empty, sets it
  // to the features' product with the slopes, plus `penalty` times the weights in x. Both are over
  // all processes.
  double run(Point x, std::span<const Index> rows, TileStep step, double penalty,
             std::span<Scalar> sums);

 private:
  // One part's work space.
  struct Worker {
    std::vector<Scalar> gathered;
    std::vector<std::int32_t> classes;
    std::vector<Scalar> weights;
    Buffer<Scalar> scores;
    Buffer<Scalar> sums;
    Buffer<Scalar> by_output;  // the weights and then their sums, transposed for a DenseTile
  };

  // One part's share of a pass: these positions in the list. If `adds`, it sets the worker's sums.
  double run_share(Worker& worker, Point x, std::span<const Index> rows, Range mine, TileStep step,
                   bool adds) const;

  const Objective<Scalar>& objective_;
  const Examples<Scalar>& examples_;
  Settings settings_;
  Team team_;
  Index columns_;
  Index width_;
  Range intercept_;  // the end of x
  Index entries_per_row_;
  Index stride_by_output_;  // 0 unless several outputs gain from a DenseTile
  Index tile_rows_;
  std::vector<Worker> workers_;
};

}  // namespace hamsi::linear
