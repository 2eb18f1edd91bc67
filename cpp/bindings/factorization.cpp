#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/ratings.hpp"
#include "objectives/factorization/objective.hpp"

namespace hamsi::bindings {
namespace {

using namespace factorization;
using namespace py::literals;

// For each rating in the partition: its subset, round, part, user and item.
Array<Index> placements(const FactorizationObjective& objective) {
  const Partition& partition = objective.partition();
  std::vector<std::array<Index, 5>> found;
  for (Index subset = 0; subset < partition.subsets(); ++subset) {
    const Range rounds = partition.rounds_of({subset, subset + 1});
    for (Index block = 0; block < rounds.size() * objective.team().parts(); ++block) {
      const Index round = rounds.begin + block / objective.team().parts();
      const auto part = static_cast<int>(block % objective.team().parts());
      std::ignore = partition.sum_runs({subset, subset + 1}, round, part, [&](Quads quads) {
        for (Index at = 0; at < quads.count * kQuad; ++at) {
          if (std::isnan(quads.entries[at].value)) continue;
          found.push_back({subset, round, part, quads.users[at / kQuad], quads.entries[at].item});
        }
        return 0.0;
      });
    }
  }
  return Array<Index>({std::ssize(found), Index{5}}, reinterpret_cast<const Index*>(found.data()));
}

}  // namespace

void bind_factorization(py::module_& module) {
  py::class_<OwnedRatings>(module, "Ratings")
      .def(py::init<Array<Code>, Array<Code>, Array<float>, std::optional<Array<float>>, Index,
                    Index>(),
           "users"_a, "items"_a, "values"_a, "weights"_a, "user_count"_a, "item_count"_a);
  py::class_<PenaltyRule>(module, "PenaltyRule")
      .def(py::init<double, double, double>(), "per_row"_a, "per_rating"_a, "bias"_a);
  py::native_enum<Scheme>(module, "Scheme", "enum.Enum")
      .value("HOGWILD", Scheme::kHogwild)
      .value("COLOR", Scheme::kColor)
      .value("COLOR_B", Scheme::kColorBalanced)
      .value("STRATA", Scheme::kStrata)
      .value("STRATA_B", Scheme::kStrataBalanced)
      .finalize();
  py::class_<Partitioning>(module, "Partitioning")
      .def(py::init<Scheme, std::optional<Index>>(), "scheme"_a, "subsets"_a);
  py::class_<Settings>(module, "FactorizationSettings")
      .def(py::init<Index, bool, PenaltyRule, bool, Partitioning, std::uint64_t>(), "rank"_a,
           "biases"_a, "penalty"_a, "standardize"_a, "partitioning"_a, "seed"_a);

  using Self = FactorizationObjective;
  py::class_<Self, Objective<float>>(module, "FactorizationObjective")
      .def(py::init([](const OwnedRatings& owned, const Settings& settings, const Team& team) {
        Ratings ratings = owned.view();
        ratings.owner = std::make_shared<OwnedRatings>(owned);
        const py::gil_scoped_release release;
        return std::make_unique<Self>(ratings, settings, team);
      }))
      .def_property_readonly("offset", [](const Self& self) { return self.units().offset; })
      .def_property_readonly("scale", [](const Self& self) { return self.units().scale; })
      .def_property_readonly("lowest", [](const Self& self) { return self.counts().lowest; })
      .def_property_readonly("highest", [](const Self& self) { return self.counts().highest; })
      .def_property_readonly("mean", [](const Self& self) { return self.counts().mean; })
      .def_property_readonly("mean_weight",
                             [](const Self& self) { return self.counts().mean_weight; })
      .def("item_counts",
           [](const Self& self) {
             return Array<Index>(self.layout().items,
                                 &self.counts().row_counts[self.layout().users]);
           })
      .def("placements", &placements)
      .def("random_point", [](const Self& self, float deviation) {
        return filled<float>(self.whole_layout().packed_size(), [&](std::span<float> packed) {
          self.random_point(deviation, packed);
        });
      });
}

}  // namespace hamsi::bindings
