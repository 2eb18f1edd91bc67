// A module of its own, built for the baseline, so that it loads on any CPU.
#include <pybind11/pybind11.h>

namespace {

// The features of each level that compilers use for arithmetic. The check includes the operating
// system's support for their registers.
pybind11::list supported_levels() {
  pybind11::list levels;
  levels.append("baseline");
#ifdef __x86_64__
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool v4 = v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
  if (v3) levels.append("x86-64-v3");
  if (v4) levels.append("x86-64-v4");
#endif
  return levels;
}

}  // namespace

PYBIND11_MODULE(cpu, module) { module.def("supported_levels", &supported_levels); }
