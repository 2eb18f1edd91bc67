#include <pybind11/stl.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/exclusive_use.hpp"
#include "objectives/objective.hpp"
#include "support/buffer.hpp"

namespace hamsi::bindings {
namespace {

// A finite sum of Python functions: term(x, index) returns a value and a gradient. Each term is
// a subset of its own.
class FunctionSum final : public Objective<double> {
 public:
  FunctionSum(py::function term, Index size, Index terms, std::optional<py::function> product)
      : term_(std::move(term)), product_(std::move(product)), terms_(terms), tiles_{{0, size}} {
    require(size >= 1 && terms >= 1, "a sum needs at least one variable and one term");
    require(terms <= std::numeric_limits<std::int32_t>::max(), "a sum has at most 2^31 - 1 terms");
    require_possible_shape(1, size);
  }

  [[nodiscard]] Index size() const override { return tiles_.front().size(); }
  [[nodiscard]] Index terms() const override { return terms_; }
  [[nodiscard]] Index subsets() const override { return terms_; }
  [[nodiscard]] const Team& team() const override { return team_; }
  [[nodiscard]] const std::vector<Range>& tiles() const override { return tiles_; }

  Evaluation evaluate(Point x, Range subsets, RandomKey /*key*/, Vector gradient) override {
    std::ranges::fill(gradient, 0.0);
    Evaluation sum;
    for (Index term = subsets.begin; term < subsets.end; ++term) sum += add(x, term, gradient);
    return sum;
  }

  Evaluation evaluate_batch(Point x, std::span<const Index> terms, RandomKey /*key*/,
                            GradientSink sink) override {
    std::vector<double> gradient(size());
    Evaluation sum;
    for (const Index term : terms) sum += add(x, term, gradient);
    sink(tiles_.front(), gradient.data(), 1);
    return sum;
  }

  [[nodiscard]] bool has_hessian_product() const override { return product_.has_value(); }

  double linearize(Point x) override {
    linearized_at_.assign(x.begin(), x.end());
    return 0;
  }

  double hessian_product(Point direction, Vector product) override {
    if (!product_) return 0;
    const py::gil_scoped_acquire acquire;
    const auto result = (*product_)(Array<double>(size(), linearized_at_.data()),
                                    Array<double>(size(), direction.data()))
                            .cast<Array<double>>();
    std::ranges::copy(span_of(result, size()), product.begin());
    return 1;
  }

 private:
  [[nodiscard]] Evaluation add(Point x, Index term, Vector gradient) const {
    const py::gil_scoped_acquire acquire;
    const auto [value, part] =
        term_(Array<double>(size(), x.data()), term).cast<std::pair<double, Array<double>>>();
    std::ranges::transform(gradient, span_of(part, size()), gradient.begin(), std::plus{});
    return {value, value};
  }

  py::function term_;
  std::optional<py::function> product_;
  std::vector<double> linearized_at_;
  Index terms_;
  std::vector<Range> tiles_;
  Team team_{1, 1};
};

template <class Scalar>
Buffer<Scalar> unpacked(const Objective<Scalar>& objective, std::span<const Scalar> packed) {
  Buffer<Scalar> x(objective.size());
  objective.unpack(packed, x);
  return x;
}

template <class Scalar>
Evaluation evaluate_packed(Objective<Scalar>& objective, std::span<const Scalar> packed,
                           Range subsets, RandomKey key, std::span<Scalar> gradient) {
  require(0 <= subsets.begin && subsets.begin < subsets.end && subsets.end <= objective.subsets(),
          "there is no such subset");
  return objective.evaluate(unpacked(objective, packed), subsets, key, gradient);
}

template <class Scalar>
Evaluation value(Objective<Scalar>& objective, const Array<Scalar>& x, Index first, Index last,
                 std::optional<Index> key) {
  const auto packed = span_of(x, objective.packed_size());
  const ExclusiveUse use(objective);
  const py::gil_scoped_release release;
  return evaluate_packed<Scalar>(objective, packed, {first, last}, key_of(key), {});
}

template <class Scalar>
py::tuple value_and_gradient(Objective<Scalar>& objective, const Array<Scalar>& x, Index first,
                             Index last, std::optional<Index> key) {
  const auto packed = span_of(x, objective.packed_size());
  const ExclusiveUse use(objective);
  Evaluation evaluation;
  const auto result = filled<Scalar>(objective.packed_size(), [&](std::span<Scalar> target) {
    Buffer<Scalar> gradient(objective.size());
    evaluation = evaluate_packed<Scalar>(objective, packed, {first, last}, key_of(key), gradient);
    objective.pack(gradient, target);
  });
  return py::make_tuple(evaluation, result);
}

template <class Scalar>
Array<Scalar> hessian_product(Objective<Scalar>& objective, const Array<Scalar>& x,
                              const Array<Scalar>& direction) {
  require(objective.has_hessian_product(), "this objective has no Hessian products");
  const auto point = span_of(x, objective.packed_size());
  const auto along = span_of(direction, objective.packed_size());
  const ExclusiveUse use(objective);
  return filled<Scalar>(objective.packed_size(), [&](std::span<Scalar> target) {
    Buffer<Scalar> product(objective.size());
    objective.linearize(unpacked(objective, point));
    objective.hessian_product(unpacked(objective, along), product);
    objective.pack(product, target);
  });
}

template <class Scalar>
void bind_objective(py::module_& module, const char* name) {
  py::class_<Objective<Scalar>>(module, name)
      .def_property_readonly("size", &Objective<Scalar>::packed_size)
      .def_property_readonly("terms", &Objective<Scalar>::terms)
      .def_property_readonly("subsets", &Objective<Scalar>::subsets)
      .def_property_readonly("has_hessian_product", &Objective<Scalar>::has_hessian_product)
      .def_property_readonly("is_random", &Objective<Scalar>::is_random)
      .def("hessian_product", &hessian_product<Scalar>)
      .def("value", &value<Scalar>)
      .def("value_and_gradient", &value_and_gradient<Scalar>);
}

}  // namespace

void bind_objectives(py::module_& module) {
  py::class_<Evaluation>(module, "Evaluation")
      .def_readonly("value", &Evaluation::value)
      .def_readonly("loss", &Evaluation::loss);
  bind_objective<float>(module, "Objective32");
  bind_objective<double>(module, "Objective64");
  py::class_<FunctionSum, Objective<double>>(module, "FunctionSum")
      .def(py::init<py::function, Index, Index, std::optional<py::function>>(), py::arg("term"),
           py::arg("size"), py::arg("terms"), py::arg("hessian_product"));
}

}  // namespace hamsi::bindings
