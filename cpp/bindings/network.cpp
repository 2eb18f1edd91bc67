#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <optional>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/exclusive_use.hpp"
#include "bindings/features.hpp"
#include "objectives/network/objective.hpp"

namespace hamsi::bindings {
namespace {

using network::Activation, network::Architecture, network::Network, network::NetworkObjective;
using namespace py::literals;

template <class Scalar>
void bind_for_features(py::module_& module, py::class_<Network>& network_class,
                       py::class_<NetworkObjective, Objective<float>>& objective_class) {
  using Owned = OwnedFeatures<Scalar>;
  module.def("find_scaling",
             [](const Owned& features, const Array<double>& shares, const Team& team) {
               const auto weights = span_of(shares, features.rows);
               const network::Scaling found =
                   without_gil([&] { return network::find_scaling(features.view, weights, team); });
               const Index columns = std::ssize(found.shifts);
               return py::make_tuple(Array<double>(columns, found.shifts.data()),
                                     Array<double>(columns, found.scales.data()));
             });
  network_class.def("score", [](const Network& network, const Owned& features,
                                std::optional<Index> key, const Team& team) {
    require_possible_shape(features.rows, network.outputs());
    return filled<float>(features.rows * network.outputs(), [&](std::span<float> scores) {
      network.score(features.view, key_of(key), scores, team);
    });
  });
  objective_class.def(
      py::init([](Owned& features, const Array<std::int32_t>& classes, const Array<float>& targets,
                  const Array<float>& weights, const Architecture& architecture,
                  const network::Settings& settings, const Team& team) {
        const network::Examples examples{features.view,
                                         features.held.indices(classes, features.rows),
                                         features.held.vector(targets, targets.size()),
                                         features.held.vector(weights, features.rows)};
        return network::make_objective(architecture, examples, settings, team);
      }),
      "features"_a, "classes"_a, "targets"_a, "weights"_a, "architecture"_a, "settings"_a, "team"_a,
      py::keep_alive<1, 2>());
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
  py::class_<network::Settings>(module, "NetworkSettings")
      .def(py::init<LossKind, double, std::optional<float>, Index>(), "loss"_a, "alpha"_a,
           "max_norm"_a, "subsets"_a);
  py::class_<Network> network_class(module, "Network");
  network_class.def(py::init([](const Architecture& architecture, const Array<float>& packed) {
    return Network(architecture, span_of(packed));
  }));
  py::class_<NetworkObjective, Objective<float>> objective_class(module, "NetworkObjective");
  objective_class.def("mean_loss", [](const NetworkObjective& objective, const Array<float>& x) {
    const auto packed = span_of(x, objective.packed_size());
    const ExclusiveUse use(objective);
    return without_gil([&] { return objective.mean_loss(packed); });
  });
  bind_for_features<float>(module, network_class, objective_class);
  bind_for_features<double>(module, network_class, objective_class);
}

}  // namespace hamsi::bindings
