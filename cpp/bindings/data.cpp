#include <limits>
#include <vector>

#include "bindings/bindings.hpp"
#include "data/groups.hpp"
#include "data/id_index.hpp"

namespace hamsi::bindings {
namespace {

template <class Id>
Strided<Id> column_of(const py::array_t<Id, 0>& array) {
  constexpr auto kBytes = static_cast<Index>(sizeof(Id));
  require(array.ndim() == 1 && array.strides(0) % kBytes == 0, "expected one column of ids");
  require_aligned(array.data());
  return {array.data(), array.strides(0) / kBytes, array.size()};
}

template <class Id>
void bind_id_type(py::module_& module, py::class_<IdIndex>& index_class) {
  module.def("distinct_ids", [](const py::array_t<Id, 0>& ids, const Team& team) {
    const Strided<Id> column = column_of(ids);
    const auto distinct = without_gil([&] { return distinct_ids(column, team); });
    return Array<std::int64_t>(std::ssize(distinct), distinct.data());
  });
  index_class.def(
      "find", [](const IdIndex& index, const py::array_t<Id, 0>& ids, const Team& team) {
        const Strided<Id> column = column_of(ids);
        return filled<Code>(column.size,
                            [&](std::span<Code> codes) { index.find(column, codes, team); });
      });
}

py::tuple group_codes(const Array<Code>& key_array, Index key_count, const Array<Code>& code_array,
                      const Team& team) {
  require(Range{0, std::numeric_limits<Code>::max()}.contains(key_count),
          "the number of keys is out of range");
  const auto keys = span_of(key_array);
  const auto codes = span_of(code_array, key_array.size());
  std::vector<Index> starts;
  const auto grouped = filled<Code>(key_array.size(), [&](std::span<Code> target) {
    starts =
        group_by_key(keys, key_count, team, [&](Index row, Index at) { target[at] = codes[row]; });
  });
  return py::make_tuple(Array<Index>(std::ssize(starts), starts.data()), grouped);
}

}  // namespace

void bind_data(py::module_& module) {
  py::class_<IdIndex> index_class(module, "IdIndex");
  index_class.def(py::init([](const Array<std::int64_t>& ids) { return IdIndex(span_of(ids)); }));
  module.def("group_codes", &group_codes);
  bind_id_type<std::int32_t>(module, index_class);
  bind_id_type<std::int64_t>(module, index_class);
}

}  // namespace hamsi::bindings
