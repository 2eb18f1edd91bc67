#include <pybind11/native_enum.h>

#include <algorithm>
#include <memory>

#include "bindings/bindings.hpp"
#include "bindings/features.hpp"
#include "objectives/linear/objective.hpp"

namespace hamsi::bindings {
namespace {

using namespace linear;
using namespace py::literals;

template <class Scalar>
OwnedFeatures<Scalar> dense_features(const Array<Scalar>& matrix) {
  const Index columns = columns_of(matrix);
  const Index rows = matrix.shape(0);
  return {DenseRows<Scalar>{rows_of(matrix, rows, columns).data(), rows, columns}, rows, matrix};
}

template <class Scalar, class Position>
OwnedFeatures<Scalar> sparse_features(const Array<Scalar>& values, const Array<Position>& indices,
                                      const Array<Position>& start_array, Index columns) {
  const auto starts = span_of(start_array);
  require(columns >= 1 && !starts.empty() && starts.front() >= 0 &&
              std::ranges::is_sorted(starts) &&
              starts.back() <= std::min(values.size(), indices.size()),
          "the sparse matrix's row pointers are out of order or out of range");
  const Index rows = std::ssize(starts) - 1;
  return {SparseRows<Scalar, Position>{span_of(values).data(), span_of(indices).data(),
                                       starts.data(), rows, columns},
          rows, py::make_tuple(values, indices, start_array)};
}

template <class Scalar>
void bind_for_type(py::module_& module, const char* features_name, const char* objective_name) {
  py::class_<OwnedFeatures<Scalar>>(module, features_name)
      .def(py::init(&dense_features<Scalar>))
      .def(py::init(&sparse_features<Scalar, std::int32_t>))
      .def(py::init(&sparse_features<Scalar, std::int64_t>));

  using Self = LinearObjective<Scalar>;
  py::class_<Self, Objective<Scalar>>(module, objective_name)
      .def(py::init([](const OwnedFeatures<Scalar>& features, const Array<std::int32_t>& classes,
                       const Array<Scalar>& weights, const Settings& settings, const Team& team) {
             const Examples<Scalar> examples{features.view, span_of(classes, features.rows),
                                             span_of(weights, features.rows)};
             return without_gil([&] { return std::make_unique<Self>(examples, settings, team); });
           }),
           // A converted copy would not be kept alive.
           "features"_a, "classes"_a.noconvert(), "weights"_a.noconvert(), "settings"_a, "team"_a,
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def_property_readonly("mean_squared_norm",
                             [](const Self& self) { return self.surveyed().mean_squared_norm; })
      .def("squared_norms",
           [](const Self& self) {
             const auto& norms = self.surveyed().squared_norms;
             return Array<Scalar>(std::ssize(norms), norms.data());
           })
      .def_property_readonly("has_full_preconditioner", &Self::has_full_preconditioner)
      .def("set_smoothing", &Self::set_smoothing);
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
  py::class_<Settings>(module, "LinearSettings")
      .def(py::init<LossKind, Index, double, bool, Index>(), "loss"_a, "outputs"_a, "alpha"_a,
           "intercept"_a, "subsets"_a);
  bind_for_type<float>(module, "Features32", "LinearObjective32");
  bind_for_type<double>(module, "Features64", "LinearObjective64");
}

}  // namespace hamsi::bindings
