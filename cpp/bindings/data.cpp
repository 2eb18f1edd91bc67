#include <cstring>
#include <string_view>
#include <vector>

#include "bindings/bindings.hpp"
#include "data/groups.hpp"
#include "data/id_index.hpp"
#include "data/repeats.hpp"
#include "data/texts.hpp"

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
  const auto keys = span_of(key_array);
  const auto codes = span_of(code_array, key_array.size());
  std::vector<Index> starts;
  const auto grouped = filled<Code>(key_array.size(), [&](std::span<Code> target) {
    starts = group_values(keys, key_count, codes, target, team);
  });
  return py::make_tuple(Array<Index>(std::ssize(starts), starts.data()), grouped);
}

auto first_rows(const Array<Code>& user_array, Index user_count, const Array<Code>& item_array,
                Index item_count, const Team& team) {
  const auto users = span_of(user_array);
  const auto items = span_of(item_array, user_array.size());
  return filled<Index>(user_array.size(), [&](std::span<Index> target) {
    find_first_rows(users, user_count, items, item_count, target, team);
  });
}

// Rows of fixed width are compared as bytes. Objects must all be plain, well-formed strings.
py::tuple number_column(const py::array& column) {
  const char kind = column.dtype().kind();
  require(column.ndim() == 1 && std::string_view("USO").find(kind) != std::string_view::npos,
          "expected one column of text");
  const auto* const cells = static_cast<const char*>(column.data());
  const Index stride = column.strides(0);
  const auto width = static_cast<std::size_t>(column.itemsize());
  const auto text_of = [&](Index row) -> std::string_view {
    if (kind != 'O') return {cells + row * stride, width};
    PyObject* object = nullptr;
    std::memcpy(static_cast<void*>(&object), cells + row * stride, sizeof(PyObject*));
    require(object != nullptr && PyUnicode_CheckExact(object), "expected only strings");
    Py_ssize_t size = 0;
    const char* const text = PyUnicode_AsUTF8AndSize(object, &size);
    if (text == nullptr) throw py::error_already_set();
    return {text, static_cast<std::size_t>(size)};
  };
  Array<Code> numbers(column.size());
  const std::vector<Index> first_rows = number_texts(text_of, writable(numbers));
  return py::make_tuple(Array<Index>(std::ssize(first_rows), first_rows.data()), numbers);
}

}  // namespace

void bind_data(py::module_& module) {
  py::class_<IdIndex> index_class(module, "IdIndex");
  index_class.def(py::init([](const Array<std::int64_t>& ids) { return IdIndex(span_of(ids)); }));
  module.def("number_texts", &number_column);
  module.def("group_codes", &group_codes);
  module.def("first_rows", &first_rows);
  bind_id_type<std::int32_t>(module, index_class);
  bind_id_type<std::int64_t>(module, index_class);
}

}  // namespace hamsi::bindings
