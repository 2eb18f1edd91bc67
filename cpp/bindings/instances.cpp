// pybind11 has three ways to crash on any class, and no public switch for them.
#include <cstddef>

#include "bindings/bindings.hpp"

namespace hamsi::bindings {
namespace {

// It would pass None on as a null `this`.
bool refuse_none(PyObject* argument, void*& /*value*/) {
  if (py::handle(argument).is_none()) throw py::reference_cast_error();
  return false;
}

// It would allocate raw memory for an instance that has no value, and use that as the value.
void* refuse_unbuilt(std::size_t /*bytes*/) {
  throw py::type_error("this object's __init__ has not run");
}

// It would abort under pickle's protocols 0 and 1.
void refuse_pickling(py::handle instance) {
  throw py::type_error(py::str("cannot pickle {!r}").format(py::type::of(instance)));
}

}  // namespace

void guard_instances(py::module_& module) {
  for (const auto [name, member] : py::dict(module.attr("__dict__"))) {
    if (!py::isinstance<py::type>(member)) continue;
    auto* const bound = py::detail::get_type_info(reinterpret_cast<PyTypeObject*>(member.ptr()));
    if (bound == nullptr) continue;
    bound->direct_conversions->push_back(&refuse_none);
    bound->operator_new = &refuse_unbuilt;
    member.attr("__reduce__") = py::cpp_function(&refuse_pickling, py::is_method(member));
  }
}

}  // namespace hamsi::bindings
