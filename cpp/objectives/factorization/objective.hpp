#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "objectives/factorization/layout.hpp"
#include "objectives/factorization/partition.hpp"
#include "objectives/factorization/penalty.hpp"
#include "objectives/factorization/ratings.hpp"
#include "objectives/objective.hpp"
#include "support/footprint.hpp"

namespace hamsi::factorization {

class BatchGradient;
class Preconditioner;
class TermwiseSteps;

struct Settings {
  Index rank;
  bool biases;
  PenaltyRule penalty;
  bool standardize;
  Partitioning partitioning;
  std::uint64_t seed;
};

// Matrix factorization on standardized ratings y, with one term for each rating:
//
//   f = [ sum of w (b_user + b_item + u . v - y)^2 / 2  +  penalty ] / (sum of w).
//
// Each process holds its own users with all of their ratings, and a copy of every item.
class FactorizationObjective final : public Objective<float> {
 public:
  static constexpr Index kMaxRank = 1024;
  static constexpr Index kMaxSubsets = 1024;

  FactorizationObjective(const Ratings& ratings, const Settings& settings, const Team& team);
  ~FactorizationObjective() override;

  // `rows` counts the users and the items together.
  [[nodiscard]] static Footprint footprint(Index ratings, Index rows, Index rank);

  [[nodiscard]] const Ratings& ratings() const { return ratings_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const PenaltyRule& penalty() const { return settings_.penalty; }
  [[nodiscard]] const Partition& partition() const { return partition_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] const Units& units() const { return units_; }

  // The layout that one process would have, if it held the users of all.
  [[nodiscard]] Layout whole_layout() const {
    return {counts_.users, layout_.items, layout_.rank, layout_.biases};
  }

  // A packed point of the whole layout, with random factors of the given deviation and zero biases.
  void random_point(float deviation, Vector packed) const;

  [[nodiscard]] Index size() const override { return layout_.size(); }
  [[nodiscard]] Index terms() const override { return counts_.ratings; }
  [[nodiscard]] Index subsets() const override { return partition_.subsets(); }
  [[nodiscard]] const Team& team() const override { return team_; }
  [[nodiscard]] const std::vector<Range>& tiles() const override { return tiles_; }

  Evaluation evaluate(Point x, Range subsets, RandomKey key, Vector gradient) override;
  Evaluation evaluate_batch(Point x, std::span<const Index> terms, RandomKey key,
                            GradientSink sink) override;

  [[nodiscard]] bool answers_for(Range tile) const override;

  [[nodiscard]] Index packed_size() const override { return layout_.packed_size(); }
  void pack(Point x, Vector packed) const override;
  void unpack(Point packed, Vector x) const override;

  [[nodiscard]] bool has_preconditioner() const override { return true; }
  void update_preconditioner(Point x) override;
  void precondition(Range tile, const float* input, float* output) const override;
  void limit_step(Range tile, float* step) const override;

  [[nodiscard]] bool has_termwise_descent() const override { return peers().is_alone(); }
  Evaluation descend_termwise(Vector x, Index subset, RandomKey key, double step,
                              bool precondition) override;

 private:
  // The subsets' share of the penalty. Overwrites `gradient`, if given, with that share's.
  [[nodiscard]] double start_with_penalty(Point x, Range subsets, Vector gradient) const;
  [[nodiscard]] double loss_over(Range subsets, FunctionRef<double(Quads)> kernel) const;

  Ratings ratings_;
  Settings settings_;
  Team team_;
  Counts counts_;
  Units units_;
  Layout layout_;
  std::vector<Range> tiles_;
  std::vector<float> factor_penalties_;  // by row, in the units of f
  Partition partition_;
  std::unique_ptr<Preconditioner> preconditioner_;  // these are built on first use
  std::unique_ptr<BatchGradient> batch_gradient_;
  std::array<std::unique_ptr<TermwiseSteps>, 2> termwise_steps_;  // plain, preconditioned
};

}  // namespace hamsi::factorization
