#include "bindings/bindings.hpp"

PYBIND11_MODULE(core, module) {
  using namespace hamsi::bindings;
  bind_peers(module);
  bind_data(module);
  bind_objectives(module);
  bind_solvers(module);
  bind_factorization(module);
  bind_serving(module);
  bind_linear(module);
  bind_network(module);
  bind_footprints(module);
  guard_instances(module);
}
