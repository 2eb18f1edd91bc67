#include <vector>

#include "bindings/bindings.hpp"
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
    std::vector<std::int64_t> distinct;
    {
      const py::gil_scoped_release release;
      distinct = distinct_ids(column, team);
    }
    return Array<std::int64_t>(std::ssize(distinct), distinct.data());
  });
  index_class.def(
      "find", [](const IdIndex& index, const py::array_t<Id, 0>& ids, const Team& team) {
        const Strided<Id> column = column_of(ids);
        return filled<Code>(column.size,
                            [&](std::span<Code> codes) { index.find(column, codes, team); });
      });
}

}  // namespace

void bind_data(py::module_& module) {
  py::class_<IdIndex> index_class(module, "IdIndex");
  index_class.def(py::init([](const Array<std::int64_t>& ids) { return IdIndex(span_of(ids)); }));
  bind_id_type<std::int32_t>(module, index_class);
  bind_id_type<std::int64_t>(module, index_class);
}

}  // namespace hamsi::bindings
