#pragma once

#include "objectives/factorization/layout.hpp"
#include "objectives/factorization/quads.hpp"

// The loops over ratings, where nearly all of a fit's time goes. Each returns the weighted sum of
// squared errors of its quads.
namespace hamsi::factorization {

double sum_squared_errors(const Layout& layout, Quads quads, const float* x);

// Adds `scale` times the gradient of half that sum.
double add_error_gradient(const Layout& layout, Quads quads, const float* x, float scale,
                          float* gradient);

struct Descent {
  float step;
  const float* gains;  // by which each row's factors multiply that step
  float bias_share;    // of the result, for its bias
  float longest_step;  // however heavy a rating is
  float decay;         // the penalty that each rating lays on its two rows of factors
};

// Takes a gradient step for each rating. A quad's four errors are found before any of its steps.
double descend_by_rating(const Layout& layout, Quads quads, Descent descent, float* x);

}  // namespace hamsi::factorization
