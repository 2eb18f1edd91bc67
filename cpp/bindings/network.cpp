#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <optional>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/features.hpp"
#include "objectives/network/objective.hpp"

namespace hamsi::bindings {
namespace {

using namespace network;
using namespace py::literals;

template <class Scalar>
void bind_for_type(py::module_& module, py::class_<Network>& network_class,
                   py::class_<NetworkObjective, Objective<float>>& objective_class) {
  using Owned = OwnedFeatures<Scalar>;
  module.def("find_scaling", [](const Owned& features, const Array<double>& shares,
                                const Team& team) {
    const auto weights = span_of(shares, features.rows);
    const Scaling found = without_gil([&] { return find_scaling(features.view, weights, team); });
    const Index columns = std::ssize(found.shifts);
    return py::make_tuple(Array<double>(columns, found.shifts.data()),
                          Array<double>(columns, found.scales.data()));
  });
  network_class.def("score", [](const Network& network, const Owned& features,
                                std::optional<Index> key, const Team& team) {
    return filled<float>(features.rows * network.outputs(), [&](std::span<float> scores) {
      network.score(features.view, key_of(key), scores, team);
    });
  });
  objective_class.def(
      py::init([](const Owned& features, const Array<std::int32_t>& classes,
                  const Array<float>& targets, const Array<float>& weights,
                  const Architecture& architecture, const Settings& settings, const Team& team) {
        const Examples examples{features.view, span_of(classes, features.rows), span_of(targets),
                                span_of(weights, features.rows)};
        return make_objective(architecture, examples, settings, team);
      }),
      // A converted copy would not be kept alive.
      "features"_a, "classes"_a.noconvert(), "targets"_a.noconvert(), "weights"_a.noconvert(),
      "architecture"_a, "settings"_a, "team"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
      py::keep_alive<1, 4>(), py::keep_alive<1, 5>());
}

std::vector<double> vector_of(const Array<double>& array) {
  const auto values = span_of(array);
  return {values.begin(), values.end()};
}

}  // namespace

void bind_network(py::module_& module) {
  py::native_enum<Activation>(module, "Activation", "enum.Enum")
      .value("RELU", Activation::kRelu)
      .value("TANH", Activation::kTanh)
      .value("LOGISTIC", Activation::kLogistic)
      .finalize();
  py::class_<Architecture>(module, "Architecture")
      .def(py::init([](const std::vector<Index>& sizes, const std::vector<float>& drop_rates,
                       Activation activation, const Array<double>& shifts,
                       const Array<double>& scales) {
             require(!sizes.empty() && sizes.front() == shifts.size(),
                     "the first layer does not fit the features");
             return Architecture{
                 sizes, drop_rates, activation, {vector_of(shifts), vector_of(scales)}};
           }),
           "sizes"_a, "drop_rates"_a, "activation"_a, "shifts"_a, "scales"_a);
  py::class_<Settings>(module, "NetworkSettings")
      .def(py::init<LossKind, double, std::optional<float>, Index>(), "loss"_a, "alpha"_a,
           "max_norm"_a, "subsets"_a);
  py::class_<Network> network_class(module, "Network");
  network_class.def(py::init([](const Architecture& architecture, const Array<float>& packed) {
    return Network(architecture, span_of(packed));
  }));
  py::class_<NetworkObjective, Objective<float>> objective_class(module, "NetworkObjective");
  bind_for_type<float>(module, network_class, objective_class);
  bind_for_type<double>(module, network_class, objective_class);
}

}  // namespace hamsi::bindings
