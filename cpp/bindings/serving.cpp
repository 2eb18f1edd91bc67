// What a fitted recommender does: predict, list the best items, search its history and fold in.
#include <pybind11/stl.h>

#include <tuple>

#include "bindings/bindings.hpp"
#include "bindings/held_arrays.hpp"
#include "bindings/ratings.hpp"
#include "data/top_n.hpp"
#include "objectives/factorization/catalog.hpp"
#include "objectives/factorization/fold_in.hpp"
#include "objectives/factorization/predict.hpp"

namespace hamsi::bindings {
namespace {

using namespace factorization;
using namespace py::literals;

using ListArrays = std::tuple<Array<Index>, Array<Index>, Array<Code>>;

ItemLists lists_of(const ListArrays& arrays, Index rows) {
  const auto& [starts, ends, items] = arrays;
  return {span_of(starts, rows), span_of(ends, rows), span_of(items)};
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
                       const OwnedRatings& owned_ratings, const ListArrays& earlier,
                       const Team& team) {
  const Model model = owned.view();
  const Ratings& ratings = owned_ratings.view();
  const Index rows = model.users.count;
  require(ratings.user_count == rows, "the ratings are not of these rows");
  const ItemLists seen = lists_of(earlier, rows);
  Array<float> factors({rows, model.rank}, model.users.factors);
  Array<float> biases(rows, model.users.biases);
  const auto new_factors = writable(factors);
  const auto new_biases = writable(biases);
  without_gil([&] { fold_in(model, rule, ratings, seen, new_factors, new_biases, team); });
  return py::make_tuple(factors, biases);
}

Array<Index> find_listed(const ListArrays& arrays, const Array<Code>& row_codes,
                         const Array<Code>& item_codes, Index item_count, const Team& team) {
  const ItemLists lists = lists_of(arrays, std::get<0>(arrays).size());
  const auto rows = span_of(row_codes);
  const auto items = span_of(item_codes, row_codes.size());
  return filled<Index>(row_codes.size(), [&](std::span<Index> positions) {
    find_in_lists(lists, rows, items, item_count, positions, team);
  });
}

// Returns the items, the scores and the counts that search(results) fills in without the GIL.
template <class Search>
py::tuple top_lists(Index queries, Index length, Index offered, const Search& search) {
  require(length >= 1 && length <= std::max<Index>(1, offered),
          "expected a length from 1 to the number of items");
  Array<Code> items({queries, length});
  Array<float> scores({queries, length});
  Array<Index> counts(queries);
  const TopLists results{length, writable(items), writable(scores), writable(counts)};
  without_gil([&] { search(results); });
  return py::make_tuple(items, scores, counts);
}

py::tuple best_in_catalog(const Catalog& catalog, const Array<float>& query_rows,
                          const ListArrays& lists, Index length, const Team& team) {
  require(query_rows.ndim() == 2, "expected a matrix of queries");
  const Index count = query_rows.shape(0);
  const auto queries = rows_of(query_rows, count, catalog.rank());
  const ItemLists seen = lists_of(lists, count);
  return top_lists(count, length, catalog.size(),
                   [&](TopLists results) { catalog.find_best(queries, seen, results, team); });
}

py::tuple best_in_tile(const Array<float>& tile, const Array<Code>& offered_codes,
                       const ListArrays& lists, Index length, const Team& team) {
  const Index columns = columns_of(tile);
  const Index count = tile.shape(0);
  const auto scores = rows_of(tile, count, columns);
  const auto offered = span_of(offered_codes);
  const ItemLists seen = lists_of(lists, count);
  return top_lists(count, length, std::ssize(offered), [&](TopLists results) {
    find_best(scores, columns, offered, seen, results, team);
  });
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
  module.def("find_in_lists", &find_listed);
  module.def("find_best", &best_in_tile);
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
      .def("find_best", &best_in_catalog);
}

}  // namespace hamsi::bindings
