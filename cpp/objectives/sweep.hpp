#pragma once

#include <Eigen/Core>

#include "objectives/objective.hpp"
#include "support/eigen_views.hpp"

// Threaded loops over the tiles of vectors shaped like an objective's x.
namespace hamsi {

// Calls body(tile, part, sums) for every tile, and returns the `count` sums that it added to, over
// all processes.
template <class Scalar, class Body>
Eigen::VectorXd sweep_sums(const Objective<Scalar>& objective, Index count, const Body& body) {
  constexpr Index kMinThreadedSize = 16'384;
  const std::vector<Range>& tiles = objective.tiles();
  const Team team = objective.team().threaded_if(objective.size() >= kMinThreadedSize);
  Eigen::VectorXd totals = team.sum(Eigen::VectorXd::Zero(count).eval(), [&](int part) {
    Eigen::VectorXd sums = Eigen::VectorXd::Zero(count);
    Eigen::VectorXd unused = sums;
    const Range mine = share(std::ssize(tiles), part, team.parts());
    for (const Range tile : mine.of(std::span(tiles))) {
      body(tile, part, objective.answers_for(tile) ? sums : unused);
    }
    return sums;
  });
  if (count > 0) objective.peers().sum(numbers_of(totals));
  return totals;
}

// The sum of body(tile) over all tiles.
template <class Scalar, class Body>
double sweep_sum(const Objective<Scalar>& objective, const Body& body) {
  const auto add = [&](Range tile, int, Eigen::VectorXd& sums) { sums[0] += body(tile); };
  return sweep_sums(objective, 1, add)[0];
}

// Calls body(tile) for every tile.
template <class Scalar, class Body>
void sweep(const Objective<Scalar>& objective, const Body& body) {
  sweep_sums(objective, 0, [&](Range tile, int, Eigen::VectorXd&) { body(tile); });
}

template <class Scalar>
void copy_vector(const Objective<Scalar>& objective, const Scalar* source, Scalar* target) {
  sweep(objective, [&](Range tile) { view(target, tile) = view(source, tile); });
}

}  // namespace hamsi
