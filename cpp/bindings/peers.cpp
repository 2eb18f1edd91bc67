#include "support/peers.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "bindings/bindings.hpp"
#include "data/groups.hpp"
#include "data/route.hpp"
#include "support/team.hpp"

namespace hamsi::bindings {
namespace {

// The core's side of a hamsi.distributed.ProcessGroup.
class PythonPeers final : public Peers {
 public:
  explicit PythonPeers(py::object group)
      : rank_(group.attr("rank").cast<int>()),
        count_(group.attr("size").cast<int>()),
        group_(std::move(group)) {
    require(Range{0, count_}.contains(rank_) && count_ > 0, "the process's rank is out of range");
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int count() const override { return count_; }
  void sum(std::span<float> numbers) const override { reduce(numbers, "sum"); }
  void sum(std::span<double> numbers) const override { reduce(numbers, "sum"); }
  void maximize(std::span<double> numbers) const override { reduce(numbers, "max"); }

  [[nodiscard]] bool should_stop(bool wanted_here) const override {
    const py::gil_scoped_acquire acquire;
    return group_.attr("should_stop")(wanted_here).cast<bool>();
  }

 private:
  // Python gets a copy, since a traceback could keep a view alive for longer than its memory.
  template <class T>
  void reduce(std::span<T> numbers, const char* operation) const {
    if (is_alone()) return;
    const py::gil_scoped_acquire acquire;
    const Index size = std::ssize(numbers);
    const auto result =
        group_.attr("reduce")(Array<T>(size, numbers.data()), operation).template cast<Array<T>>();
    std::ranges::copy(span_of(result, size), numbers.begin());
  }

  int rank_;
  int count_;
  py::object group_;
};

Array<Code> arrange(const Route& route, const Array<Code>& array,
                    const std::optional<Array<Code>>& table) {
  const auto column = span_of(array, route.rows());
  const auto recode = table ? span_of(*table) : std::span<const Code>();
  return filled<Code>(route.rows(),
                      [&](std::span<Code> arranged) { route.arrange(column, recode, arranged); });
}

Array<Index> as_array(const std::vector<Index>& numbers) {
  return Array<Index>(std::ssize(numbers), numbers.data());
}

}  // namespace

void bind_peers(py::module_& module) {
  py::class_<Team>(module, "Team")
      .def(py::init<int, int>(), py::arg("parts"), py::arg("threads"))
      .def_property_readonly("parts", [](const Team& team) { return team.parts(); })
      .def("limited_to", [](const Team& team, Index parts) { return team.limited_to(parts); })
      .def("among", [](const Team& team, py::object group) {
        return team.among(std::make_shared<PythonPeers>(std::move(group)));
      });
  module.def("count_codes", [](const Array<Code>& codes, Index code_count) {
    return as_array(count_codes(span_of(codes), code_count));
  });
  py::class_<Route>(module, "Route")
      .def(py::init([](const Array<Code>& keys, const Array<Code>& target_by_key, Index targets) {
        return Route(span_of(keys), span_of(target_by_key), targets);
      }))
      .def("bounds", [](const Route& route) { return as_array(route.bounds()); })
      .def("arrange", &arrange);
}

}  // namespace hamsi::bindings
