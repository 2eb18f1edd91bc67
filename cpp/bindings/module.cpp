#include "bindings/bindings.hpp"
#include "support/team.hpp"

PYBIND11_MODULE(core, module) {
  using namespace hamsi::bindings;
  py::class_<hamsi::Team>(module, "Team")
      .def(py::init<int, int>(), py::arg("parts"), py::arg("threads"))
      .def_property_readonly("parts", &hamsi::Team::parts)
      .def("limited_to", &hamsi::Team::limited_to);
  bind_data(module);
  bind_objectives(module);
  bind_solvers(module);
  bind_factorization(module);
  bind_serving(module);
  bind_linear(module);
  bind_network(module);
}
