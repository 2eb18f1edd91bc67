#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "bindings/bindings.hpp"
#include "bindings/exclusive_use.hpp"
#include "objectives/factorization/als.hpp"
#include "objectives/linear/dual.hpp"
#include "solvers/settings.hpp"

namespace hamsi::bindings {
namespace {

// Ends an epoch at a deadline, or when a Python signal handler raises, as Ctrl-C's does.
class Interruptions {
 public:
  explicit Interruptions(double seconds_left) : seconds_left_(seconds_left) {}

  bool should_stop() {
    const double elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
    if (elapsed >= next_signal_check_) {
      next_signal_check_ = elapsed + kSecondsBetweenSignalChecks;
      const py::gil_scoped_acquire acquire;
      raised_ = raised_ || PyErr_CheckSignals() != 0;
    }
    return raised_ || elapsed >= seconds_left_;
  }

  void rethrow() const {
    if (raised_) throw py::error_already_set();
  }

 private:
  using Clock = std::chrono::steady_clock;
  // Taking the GIL can wait for 5 ms when another Python thread is busy.
  static constexpr double kSecondsBetweenSignalChecks = 0.05;

  Clock::time_point start_ = Clock::now();
  double seconds_left_;
  double next_signal_check_ = kSecondsBetweenSignalChecks;
  bool raised_ = false;
};

class StateExporter final : public StateVisitor {
 public:
  explicit StateExporter(py::dict state) : state_(std::move(state)) {}

  void array(const std::string& name, std::span<float> values) override { write(name, values); }
  void array(const std::string& name, std::span<double> values) override { write(name, values); }
  void count(const std::string& name, Index& value, Index /*lowest*/, Index /*highest*/) override {
    write(name, std::span<Index>(&value, 1));
  }

 private:
  template <class T>
  void write(const std::string& name, std::span<T> values) {
    state_[name.c_str()] = Array<T>(std::ssize(values), values.data());
  }

  py::dict state_;
};

class StateRestorer final : public StateVisitor {
 public:
  explicit StateRestorer(py::dict state) : state_(std::move(state)) {}

  void array(const std::string& name, std::span<float> values) override { read(name, values); }
  void array(const std::string& name, std::span<double> values) override { read(name, values); }
  void count(const std::string& name, Index& value, Index lowest, Index highest) override {
    Index stored = 0;
    read(name, std::span<Index>(&stored, 1));
    if (stored < lowest || stored > highest) refuse(name);
    value = stored;
  }

 private:
  [[noreturn]] static void refuse(const std::string& name) {
    throw py::value_error("the state's '" + name + "' is missing or does not fit this solver");
  }

  template <class T>
  void read(const std::string& name, std::span<T> values) const {
    if (!state_.contains(name) || !py::isinstance<Array<T>>(state_[name.c_str()])) refuse(name);
    const auto stored = state_[name.c_str()].cast<Array<T>>();
    if (stored.size() != std::ssize(values)) refuse(name);
    std::ranges::copy(span_of(stored), values.begin());
  }

  py::dict state_;
};

template <class Scalar>
py::dict exported_state(Solver<Scalar>& solver) {
  py::dict state;
  StateExporter exporter(state);
  solver.visit_state(exporter);
  return state;
}

// All or nothing: half a state could count vectors that were never written.
template <class Scalar>
void restore(Solver<Scalar>& solver, const py::dict& state) {
  const ExclusiveUse use(solver.objective());
  StateRestorer undoer(exported_state(solver));
  try {
    StateRestorer restorer(state);
    solver.visit_state(restorer);
  } catch (...) {
    solver.visit_state(undoer);
    throw;
  }
}

template <class Scalar>
Epoch advance(Solver<Scalar>& solver, double seconds_left) {
  const ExclusiveUse use(solver.objective());
  Interruptions interruptions(seconds_left);
  const Peers& peers = solver.objective().peers();
  const auto should_stop = [&] { return peers.should_stop(interruptions.should_stop()); };
  const Epoch epoch = without_gil([&] { return solver.advance(should_stop); });
  interruptions.rethrow();
  return epoch;
}

template <class Scalar, class Started, class Settings>
void bind_constructor(py::class_<Solver<Scalar>>& solver_class,
                      Started (*make)(Objective<Scalar>&, std::span<const Scalar>,
                                      const Settings&)) {
  solver_class.def(py::init([make](Objective<Scalar>& objective, const Array<Scalar>& start,
                                   const Settings& settings) {
                     return make(objective, span_of(start, objective.packed_size()), settings);
                   }),
                   py::keep_alive<1, 2>());
}

template <class Scalar>
void bind_solver(py::module_& module, const char* name) {
  py::class_<Solver<Scalar>> solver_class(module, name);
  solver_class.def("advance", &advance<Scalar>)
      .def("x",
           [](const Solver<Scalar>& solver) {
             const ExclusiveUse use(solver.objective());
             return filled<Scalar>(solver.objective().packed_size(), [&](std::span<Scalar> packed) {
               solver.objective().pack(solver.x(), packed);
             });
           })
      .def("state",
           [](Solver<Scalar>& solver) {
             const ExclusiveUse use(solver.objective());
             return exported_state(solver);
           })
      .def("restore", &restore<Scalar>);
  bind_constructor(solver_class, &GeneralSolvers<Scalar>::lbfgs);
  bind_constructor(solver_class, &GeneralSolvers<Scalar>::hamsi);
  bind_constructor(solver_class, &GeneralSolvers<Scalar>::newton);
  bind_constructor(solver_class, &GeneralSolvers<Scalar>::sgd);
  bind_constructor(solver_class, &linear::start_dual<Scalar>);
  if constexpr (std::is_same_v<Scalar, float>)
    bind_constructor(solver_class, &factorization::start_als);
}

void bind_settings(py::module_& module) {
  using namespace py::literals;
  py::native_enum<Decay>(module, "Decay", "enum.Enum")
      .value("LINEAR", Decay::kLinear)
      .value("POWER", Decay::kPower)
      .finalize();
  py::class_<Schedule>(module, "Schedule")
      .def(py::init<double, Decay, double, double>(), "step"_a, "decay"_a, "rate"_a, "power"_a);
  py::class_<LbfgsSettings>(module, "LbfgsSettings")
      .def(py::init<Index, bool>(), "memory"_a, "precondition"_a);
  py::class_<PaperRules>(module, "PaperRules")
      .def(py::init<double, double, double, double, double>(), "rate"_a, "warmup_rate"_a, "power"_a,
           "sigma"_a, "min_curvature"_a);
  py::class_<HamsiSettings>(module, "HamsiSettings")
      .def(py::init<Index, Index, bool, double, double, bool, std::optional<PaperRules>,
                    std::uint64_t>(),
           "memory"_a, "final_memory"_a, "precondition"_a, "step"_a, "merge_below"_a,
           "random_order"_a, "paper"_a, "seed"_a);
  py::class_<factorization::AlsSettings>(module, "AlsSettings").def(py::init<Index>(), "steps"_a);
  py::class_<NewtonSettings>(module, "NewtonSettings")
      .def(py::init<bool, Index, bool>(), "trust_region"_a, "max_products"_a, "precondition"_a);
  py::class_<linear::DualSettings>(module, "DualSettings").def(py::init<std::uint64_t>(), "seed"_a);
  py::class_<AdamSettings>(module, "AdamSettings")
      .def(py::init<double, double>(), "beta2"_a, "epsilon"_a);
  py::class_<SgdSettings>(module, "SgdSettings")
      .def(py::init<Index, Schedule, bool, double, std::optional<AdamSettings>, std::uint64_t>(),
           "batch_size"_a, "schedule"_a, "precondition"_a, "momentum"_a, "adam"_a, "seed"_a);
}

}  // namespace

void bind_solvers(py::module_& module) {
  py::native_enum<EpochStatus>(module, "EpochStatus", "enum.Enum",
                               "How an epoch went. `Epoch` says what each value means.")
      .value("EXPLORING", EpochStatus::kExploring)
      .value("DESCENDING", EpochStatus::kDescending)
      .value("STATIONARY", EpochStatus::kStationary)
      .value("CUT_SHORT", EpochStatus::kCutShort)
      .value("DIVERGED", EpochStatus::kDiverged)
      .finalize();
  py::class_<Epoch>(module, "Epoch")
      .def_readonly("status", &Epoch::status)
      .def_readonly("evaluation", &Epoch::evaluation)
      .def_readonly("gradient_bound", &Epoch::gradient_bound)
      .def_readonly("is_exact", &Epoch::is_exact)
      .def_readonly("gap", &Epoch::gap)
      .def_readonly("passes", &Epoch::passes);
  bind_settings(module);
  bind_solver<float>(module, "Solver32");
  bind_solver<double>(module, "Solver64");
}

}  // namespace hamsi::bindings
