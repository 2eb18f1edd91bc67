#include <pybind11/stl.h>

#include <limits>
#include <memory>
#include <optional>

#include "bindings/bindings.hpp"
#include "objectives/factorization/objective.hpp"
#include "objectives/factorization/predict.hpp"

namespace hamsi::bindings {
namespace {

using namespace factorization;
using namespace py::literals;

// Owns the arrays that the core's view points into.
struct OwnedRatings {
  Array<Code> users;
  Array<Code> items;
  Array<float> values;
  std::optional<Array<float>> weights;
  Index user_count;
  Index item_count;

  [[nodiscard]] Ratings view() const {
    const Index size = values.size();
    const Range valid_counts{1, std::numeric_limits<Code>::max()};
    require(size > 0 && valid_counts.contains(user_count) && valid_counts.contains(item_count),
            "there are no ratings");
    return {.users = span_of(users, size),
            .items = span_of(items, size),
            .values = span_of(values),
            .weights = weights ? span_of(*weights, size) : std::span<const float>(),
            .user_count = user_count,
            .item_count = item_count};
  }
};

struct OwnedModel {
  Array<float> user_factors;
  Array<float> user_biases;
  Array<float> item_factors;
  Array<float> item_biases;
  float mean;

  [[nodiscard]] Model view() const {
    require(user_factors.ndim() == 2, "factors must be a matrix");
    const Index rank = user_factors.shape(1);
    const auto side = [&](const Array<float>& factors, const Array<float>& biases) {
      require(factors.ndim() == 2 && factors.shape(1) == rank, "the factors differ in rank");
      require_aligned(factors.data());
      return Side{factors.data(), span_of(biases, factors.shape(0)).data(), factors.shape(0)};
    };
    return {side(user_factors, user_biases), side(item_factors, item_biases), rank, mean};
  }
};

void bind_objective(py::module_& module) {
  py::class_<OwnedRatings>(module, "Ratings")
      .def(py::init<Array<Code>, Array<Code>, Array<float>, std::optional<Array<float>>, Index,
                    Index>(),
           "users"_a, "items"_a, "values"_a, "weights"_a, "user_count"_a, "item_count"_a)
      .def("fingerprint", [](const OwnedRatings& owned, const Team& team) {
        return fingerprint(owned.view(), team);
      });
  py::class_<PenaltyRule>(module, "PenaltyRule")
      .def(py::init<double, double, double>(), "per_row"_a, "per_rating"_a, "bias"_a);
  py::class_<Settings>(module, "FactorizationSettings")
      .def(py::init<Index, bool, PenaltyRule, Index, std::uint64_t>(), "rank"_a, "biases"_a,
           "penalty"_a, "subsets"_a, "seed"_a);

  using Self = FactorizationObjective;
  py::class_<Self, Objective<float>>(module, "FactorizationObjective")
      .def(py::init([](const OwnedRatings& owned, const Settings& settings, const Team& team) {
             const Ratings ratings = owned.view();
             const py::gil_scoped_release release;
             return std::make_unique<Self>(ratings, settings, team);
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("offset", [](const Self& self) { return self.units().offset; })
      .def_property_readonly("scale", [](const Self& self) { return self.units().scale; })
      .def_property_readonly("lowest", [](const Self& self) { return self.census().lowest; })
      .def_property_readonly("highest", [](const Self& self) { return self.census().highest; })
      .def("random_point", [](const Self& self, float deviation) {
        return filled<float>(self.packed_size(), [&](std::span<float> packed) {
          self.random_point(deviation, packed);
        });
      });
}

void bind_model(py::module_& module) {
  py::class_<OwnedModel>(module, "FactorModel")
      .def(py::init<Array<float>, Array<float>, Array<float>, Array<float>, float>(),
           "user_factors"_a, "user_biases"_a, "item_factors"_a, "item_biases"_a, "mean"_a)
      .def("predict", [](const OwnedModel& owned, const Array<Code>& user_codes,
                         const Array<Code>& item_codes, const Team& team) {
        const Model model = owned.view();
        const auto users = span_of(user_codes);
        const auto items = span_of(item_codes, user_codes.size());
        return filled<float>(user_codes.size(), [&](std::span<float> predictions) {
          predict(model, users, items, predictions, team);
        });
      });
}

}  // namespace

void bind_factorization(py::module_& module) {
  bind_objective(module);
  bind_model(module);
}

}  // namespace hamsi::bindings
