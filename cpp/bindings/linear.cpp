#include <pybind11/native_enum.h>

#include <algorithm>
#include <memory>

#include "bindings/bindings.hpp"
#include "bindings/exclusive_use.hpp"
#include "bindings/features.hpp"
#include "objectives/linear/objective.hpp"
#include "objectives/row_hashes.hpp"

namespace hamsi::bindings {
namespace {

using namespace py::literals;

template <class Scalar>
OwnedFeatures<Scalar> dense_features(const Array<Scalar>& matrix) {
  OwnedFeatures<Scalar> owned;
  owned.columns = columns_of(matrix);
  owned.rows = matrix.shape(0);
  const auto values = owned.held.matrix(matrix, owned.rows, owned.columns);
  owned.view = DenseRows<Scalar>{values.data(), owned.rows, owned.columns};
  return owned;
}

template <class Scalar, class Position>
OwnedFeatures<Scalar> sparse_features(const Array<Scalar>& value_array,
                                      const Array<Position>& index_array,
                                      const Array<Position>& start_array, Index columns) {
  require_possible_shape(1, columns);
  OwnedFeatures<Scalar> owned;
  const auto values = owned.held.vector(value_array, value_array.size());
  // Held as plain numbers: a copy of these would add half as much again to the data's memory.
  const auto indices = owned.held.vector(index_array, index_array.size());
  const auto starts = owned.held.indices(start_array, start_array.size());
  require(columns >= 1 && !starts.empty() && starts.front() >= 0 &&
              std::ranges::is_sorted(starts) &&
              starts.back() <= std::min(std::ssize(values), std::ssize(indices)),
          "the sparse matrix's row pointers are out of order or out of range");
  owned.rows = std::ssize(starts) - 1;
  owned.columns = columns;
  owned.view = SparseRows<Scalar, Position>{values.data(), indices.data(), starts.data(),
                                            owned.rows, columns};
  return owned;
}

template <class Scalar>
void bind_for_type(py::module_& module, const char* features_name, const char* objective_name) {
  py::class_<OwnedFeatures<Scalar>>(module, features_name)
      .def(py::init(&dense_features<Scalar>))
      .def(py::init(&sparse_features<Scalar, std::int32_t>))
      .def(py::init(&sparse_features<Scalar, std::int64_t>));
  module.def("hash_rows", [](const OwnedFeatures<Scalar>& features, const Team& team) {
    return filled<std::uint64_t>(features.rows, [&](std::span<std::uint64_t> hashes) {
      hash_rows(features.view, hashes, team);
    });
  });

  using Self = linear::LinearObjective<Scalar>;
  py::class_<Self, Objective<Scalar>>(module, objective_name)
      .def(py::init([](OwnedFeatures<Scalar>& features, const Array<std::int32_t>& classes,
                       const Array<Scalar>& weights, const linear::Settings& settings,
                       const Team& team) {
             const linear::Examples<Scalar> examples{features.view,
                                                     features.held.indices(classes, features.rows),
                                                     features.held.vector(weights, features.rows)};
             require_possible_shape(std::max(features.rows, features.columns), settings.outputs);
             return without_gil([&] { return std::make_unique<Self>(examples, settings, team); });
           }),
           "features"_a, "classes"_a, "weights"_a, "settings"_a, "team"_a, py::keep_alive<1, 2>())
      .def_property_readonly("mean_squared_norm",
                             [](const Self& self) { return self.statistics().mean_squared_norm; })
      .def("squared_norms",
           [](const Self& self) {
             const auto& norms = self.statistics().squared_norms;
             return Array<Scalar>(std::ssize(norms), norms.data());
           })
      .def_property_readonly("has_full_preconditioner", &Self::has_full_preconditioner)
      .def_property_readonly("is_wide",
                             [](const Self& self) { return is_wide(self.examples().features); })
      .def("set_smoothing", [](Self& self, double smoothing) {
        const ExclusiveUse use(self);
        self.set_smoothing(smoothing);
      });
}

}  // namespace

void bind_linear(py::module_& module) {
  py::native_enum<LossKind>(module, "LossKind", "enum.Enum")
      .value("HINGE", LossKind::kHinge)
      .value("SQUARED_HINGE", LossKind::kSquaredHinge)
      .value("LOGISTIC", LossKind::kLogistic)
      .value("SOFTMAX", LossKind::kSoftmax)
      .value("SQUARED", LossKind::kSquared)
      .finalize();
  py::register_local_exception<linear::UntidyRow>(module, "UntidyRowError", PyExc_ValueError);
  py::class_<linear::Settings>(module, "LinearSettings")
      .def(py::init<LossKind, Index, double, bool, Index, bool>(), "loss"_a, "outputs"_a, "alpha"_a,
           "intercept"_a, "subsets"_a, "allows_full_preconditioner"_a);
  bind_for_type<float>(module, "Features32", "LinearObjective32");
  bind_for_type<double>(module, "Features64", "LinearObjective64");
}

}  // namespace hamsi::bindings
