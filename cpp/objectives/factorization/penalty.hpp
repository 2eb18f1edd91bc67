#pragma once

namespace hamsi::factorization {

// A row whose ratings weigh n in total adds (per_row + per_rating * n) / 2 times its factors'
// squared norm, and bias / 2 times its squared bias, to half the sum of squared errors.
struct PenaltyRule {
  double per_row;
  double per_rating;
  double bias;

  // The same objective, up to a constant factor, once every weight is divided by `unit`.
  [[nodiscard]] PenaltyRule for_weights_over(double unit) const {
    return {per_row / unit, per_rating, bias / unit};
  }

  [[nodiscard]] double factors(double row_weight) const {
    return per_row + per_rating * row_weight;
  }
};

}  // namespace hamsi::factorization
