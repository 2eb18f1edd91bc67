// The memory that each kind of fit will take.
#include <pybind11/stl.h>

#include <algorithm>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/features.hpp"
#include "objectives/factorization/objective.hpp"
#include "objectives/linear/objective.hpp"
#include "objectives/network/objective.hpp"

namespace hamsi::bindings {
namespace {

using namespace py::literals;

// Sizes pass as doubles in both directions, and stop at 2^62, which leaves room for padding. So a
// size that no integer holds still gets an estimate that no machine meets.
Index saturated(double size) {
  require(size >= 0, "a size is negative");
  return static_cast<Index>(std::min(size, 0x1p62));
}

template <class Scalar>
Footprint linear_footprint(const OwnedFeatures<Scalar>& features, linear::Settings settings,
                           bool dual, bool preconditioned, bool hessian_products, Index threads) {
  require(settings.outputs >= 1 && threads >= 1, "expected at least one output and one thread");
  settings.outputs = saturated(static_cast<double>(settings.outputs));
  return linear::LinearObjective<Scalar>::footprint(
      features.view, settings, {dual, preconditioned, hessian_products}, threads);
}

template <class Scalar>
Footprint network_footprint(const OwnedFeatures<Scalar>& features,
                            const std::vector<double>& given_sizes, Index parts) {
  require(parts >= 1, "expected at least one part");
  std::vector<Index> sizes(given_sizes.size());
  std::ranges::transform(given_sizes, sizes.begin(), saturated);
  return network::footprint(features.rows, is_dense(features.view), sizes, parts);
}

template <class Scalar>
void bind_footprints_of(py::module_& module) {
  module.def("linear_footprint", &linear_footprint<Scalar>, "features"_a, "settings"_a,
             py::kw_only(), "dual"_a, "preconditioned"_a, "hessian_products"_a, "threads"_a);
  module.def("network_footprint", &network_footprint<Scalar>);
}

}  // namespace

void bind_footprints(py::module_& module) {
  py::class_<Footprint>(module, "Footprint")
      .def_property_readonly("vector", [](const Footprint& self) { return saturated(self.vector); })
      .def_property_readonly("workspace",
                             [](const Footprint& self) { return saturated(self.workspace); });
  module.def("factorization_footprint", [](double ratings, double rows, double rank) {
    return factorization::FactorizationObjective::footprint(saturated(ratings), saturated(rows),
                                                            saturated(rank));
  });
  bind_footprints_of<float>(module);
  bind_footprints_of<double>(module);
}

}  // namespace hamsi::bindings
