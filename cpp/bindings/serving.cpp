// What a fitted factorization does: predict, recommend and fold in.
#include <pybind11/stl.h>

#include <tuple>

#include "bindings/bindings.hpp"
#include "bindings/held_arrays.hpp"
#include "bindings/ratings.hpp"
#include "objectives/factorization/catalog.hpp"
#include "objectives/factorization/fold_in.hpp"
#include "objectives/factorization/predict.hpp"

namespace hamsi::bindings {
namespace {

using namespace factorization;
using namespace py::literals;

using SeenArrays = std::tuple<Array<Index>, Array<Index>, Array<Code>>;

SeenItems seen_of(const SeenArrays& arrays, Index users) {
  const auto& [starts, ends, items] = arrays;
  return {span_of(starts, users), span_of(ends, users), span_of(items)};
}

class OwnedModel {
 public:
  OwnedModel(const Array<float>& user_factors, const Array<float>& user_biases,
             const Array<float>& item_factors, const Array<float>& item_biases, float mean) {
    const Index rank = columns_of(user_factors);
    const auto side = [&](const Array<float>& factors, const Array<float>& biases) {
      const Index count = biases.size();
      return Side{held_.matrix(factors, count, rank).data(), held_.vector(biases, count).data(),
                  count};
    };
    view_ = {side(user_factors, user_biases), side(item_factors, item_biases), rank, mean};
  }

  [[nodiscard]] const Model& view() const { return view_; }

 private:
  HeldArrays held_;
  Model view_{};
};

Array<float> predict_pairs(const OwnedModel& owned, const Array<Code>& user_codes,
                           const Array<Code>& item_codes, const Team& team) {
  const Model model = owned.view();
  const auto users = span_of(user_codes);
  const auto items = span_of(item_codes, user_codes.size());
  return filled<float>(user_codes.size(), [&](std::span<float> predictions) {
    predict(model, users, items, predictions, team);
  });
}

py::tuple fold_in_rows(const OwnedModel& owned, const FoldInRule& rule,
                       const OwnedRatings& owned_ratings, const SeenArrays& earlier,
                       const Team& team) {
  const Model model = owned.view();
  const Ratings& ratings = owned_ratings.view();
  const Index rows = model.users.count;
  require(ratings.user_count == rows, "the ratings are not of these rows");
  const SeenItems seen = seen_of(earlier, rows);
  Array<float> factors({rows, model.rank}, model.users.factors);
  Array<float> biases(rows, model.users.biases);
  const auto new_factors = writable(factors);
  const auto new_biases = writable(biases);
  without_gil([&] { fold_in(model, rule, ratings, seen, new_factors, new_biases, team); });
  return py::make_tuple(factors, biases);
}

py::tuple find_best(const Catalog& catalog, const Array<float>& query_rows, const SeenArrays& lists,
                    Index length, const Team& team) {
  require(query_rows.ndim() == 2 && length >= 1 && length <= std::max<Index>(1, catalog.size()),
          "expected a matrix of queries, and a length from 1 to the number of items");
  const Index count = query_rows.shape(0);
  const auto queries = rows_of(query_rows, count, catalog.rank());
  const SeenItems seen = seen_of(lists, count);
  Array<Code> items({count, length});
  Array<float> scores({count, length});
  Array<Index> counts(count);
  const Catalog::Results results{length, writable(items), writable(scores), writable(counts)};
  without_gil([&] { catalog.find_best(queries, seen, results, team); });
  return py::make_tuple(items, scores, counts);
}

Array<float> directions_of(const Array<float>& factors) {
  const Index rank = columns_of(factors);
  const auto rows = rows_of(factors, factors.shape(0), rank);
  Array<float> directions({factors.shape(0), rank});
  const auto target = writable(directions);
  if (!rows.empty()) without_gil([&] { find_directions(rows, rank, target); });
  return directions;
}

}  // namespace

void bind_serving(py::module_& module) {
  module.def("directions_of", &directions_of);
  py::class_<FoldInRule>(module, "FoldInRule")
      .def(py::init<PenaltyRule, bool, double, double>(), "penalty"_a, "biases"_a, "scale"_a,
           "mean_weight"_a);
  py::class_<OwnedModel>(module, "FactorModel")
      .def(py::init<Array<float>, Array<float>, Array<float>, Array<float>, float>(),
           "user_factors"_a, "user_biases"_a, "item_factors"_a, "item_biases"_a, "mean"_a)
      .def("predict", &predict_pairs)
      .def("fold_in", &fold_in_rows);
  py::class_<Catalog>(module, "Catalog")
      .def(py::init(
          [](const Array<float>& factors, const Array<float>& offsets, const Array<Code>& codes) {
            const Index rank = columns_of(factors);
            require_possible_shape(codes.size(), rank);
            return Catalog(rows_of(factors, offsets.size(), rank), rank, span_of(offsets),
                           span_of(codes));
          }))
      .def("__len__", &Catalog::size)
      .def("find_best", &find_best);
}

}  // namespace hamsi::bindings
