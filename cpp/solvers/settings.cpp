#include "solvers/settings.hpp"

#include "solvers/hamsi.hpp"
#include "solvers/lbfgs.hpp"
#include "solvers/newton.hpp"
#include "solvers/sgd.hpp"

namespace hamsi {

template <class Scalar>
std::unique_ptr<Solver<Scalar>> GeneralSolvers<Scalar>::lbfgs(Objective<Scalar>& objective,
                                                              Point start,
                                                              const LbfgsSettings& settings) {
  return std::make_unique<Lbfgs<Scalar>>(objective, start, settings);
}

template <class Scalar>
std::unique_ptr<Solver<Scalar>> GeneralSolvers<Scalar>::hamsi(Objective<Scalar>& objective,
                                                              Point start,
                                                              const HamsiSettings& settings) {
  if (settings.paper) {
    return std::make_unique<Hamsi<Scalar, PaperRule>>(objective, start, settings,
                                                      PaperRule(*settings.paper));
  }
  return std::make_unique<Hamsi<Scalar, SafeguardedRule>>(objective, start, settings,
                                                          SafeguardedRule(settings.merge_below));
}

template <class Scalar>
std::unique_ptr<Solver<Scalar>> GeneralSolvers<Scalar>::sgd(Objective<Scalar>& objective,
                                                            Point start,
                                                            const SgdSettings& settings) {
  return std::make_unique<Sgd<Scalar>>(objective, start, settings);
}

template <class Scalar>
std::unique_ptr<Solver<Scalar>> GeneralSolvers<Scalar>::newton(Objective<Scalar>& objective,
                                                               Point start,
                                                               const NewtonSettings& settings) {
  return std::make_unique<Newton<Scalar>>(objective, start, settings);
}

template struct GeneralSolvers<float>;
template struct GeneralSolvers<double>;

}  // namespace hamsi
