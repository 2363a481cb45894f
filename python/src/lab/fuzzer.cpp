// The Fuzzer. None of these objects holds a Python object, so none can be part of a cycle.
#include "ridgeline/lab/fuzzer.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace ridgeline::python {

using namespace nb::literals;

namespace {

using Number = std::variant<std::int64_t, double>;
using Items = decltype(lab::ParameterValues::items);
using Limit = std::optional<std::int64_t>;

Scalar scalar_of(Number number) {
  return std::visit([](auto value) { return Scalar(value); }, number);
}

template <class Range>
lab::FuzzedParameter parameter_in(std::string name, Number low, Number high, bool strict) {
  return {std::move(name), Range{scalar_of(low), scalar_of(high)}, strict};
}

lab::FuzzedParameter weighted(
    std::string name, const std::vector<std::pair<decltype(lab::Choice::value), double>>& choices,
    bool strict) {
  lab::Weighted distribution;
  for (const auto& [value, probability] : choices) distribution.push_back({value, probability});
  return {std::move(name), distribution, strict};
}

/// A Fuzzer that borrows its constraints for each case.
class Drawer {
 public:
  using Check = std::function<bool(std::size_t constraint, const Items& parameters)>;

  Drawer(std::vector<lab::FuzzedParameter> parameters, std::vector<lab::FuzzedTensor> tensors,
         std::size_t constraints, std::uint32_t seed)
      : fuzzer_(std::move(parameters), std::move(tensors), numbered(constraints), seed) {}
  Drawer(const Drawer&) = delete;
  Drawer& operator=(const Drawer&) = delete;

  lab::FuzzedCase at(std::int64_t index, const Check& check) {
    check_ = &check;
    return fuzzer_.at(index);
  }
  std::uint64_t value_seed() const { return fuzzer_.value_seed(); }

 private:
  std::vector<lab::Fuzzer::Constraint> numbered(std::size_t count) {
    std::vector<lab::Fuzzer::Constraint> constraints(count);
    for (std::size_t i = 0; i < count; ++i) {
      constraints[i] = [this, i](const auto& values) { return (*check_)(i, values.items); };
    }
    return constraints;
  }

  const Check* check_ = nullptr;
  lab::Fuzzer fuzzer_;
};

void bind_declarations(nb::module_& module) {
  nb::class_<lab::ParameterAlias>(module, "ParameterAlias")
      .def(nb::init<std::string>(), "alias_to"_a);
  nb::class_<lab::FuzzedParameter>(module, "FuzzedParameter")
      .def_static("uniform", parameter_in<lab::Uniform>, "name"_a, "low"_a, "high"_a, "strict"_a)
      .def_static("loguniform", parameter_in<lab::LogUniform>, "name"_a, "low"_a, "high"_a,
                  "strict"_a)
      .def_static("weighted", weighted, "name"_a, "choices"_a, "strict"_a);
  nb::class_<lab::FuzzedTensor>(module, "FuzzedTensor")
      .def(
          "__init__",
          [](lab::FuzzedTensor* self, std::string name, std::vector<lab::Extent> size,
             std::vector<lab::Extent> steps, double contiguous, Limit least, Limit most,
             Limit bytes, std::optional<std::string> rank, std::string_view dtype) {
            new (self) lab::FuzzedTensor{std::move(name), std::move(size), std::move(steps),
                                         contiguous,      least,           most,
                                         bytes,           std::move(rank), parse_dtype(dtype)};
          },
          "name"_a, "size"_a, "steps"_a, "probability_contiguous"_a, "min_elements"_a.none(),
          "max_elements"_a.none(), "max_allocation_bytes"_a.none(), "dim_parameter"_a.none(),
          "dtype"_a);
}

}  // namespace

void bind_fuzzer(nb::module_& module) {
  using lab::FuzzedCase;
  using lab::FuzzedLayout;
  bind_declarations(module);
  nb::class_<FuzzedLayout>(module, "FuzzedLayout")
      .def_ro("steps", &FuzzedLayout::steps)
      .def_ro("order", &FuzzedLayout::order)
      .def("numel", &FuzzedLayout::numel)
      .def("allocation_sizes", &FuzzedLayout::allocation_sizes)
      .def("is_contiguous", &FuzzedLayout::is_contiguous)
      .def("arrange", &FuzzedLayout::arrange, "values"_a);
  nb::class_<FuzzedCase>(module, "FuzzedCase")
      .def_ro("attempts", &FuzzedCase::attempts)
      .def("parameters", [](const FuzzedCase& self) { return self.parameters.items; })
      .def("layout", &FuzzedCase::layout, "name"_a, nb::rv_policy::copy)
      .def("tensor", &FuzzedCase::tensor, "name"_a);
  nb::class_<Drawer>(module, "Fuzzer")
      .def(nb::init<std::vector<lab::FuzzedParameter>, std::vector<lab::FuzzedTensor>, std::size_t,
                    std::uint32_t>(),
           "parameters"_a, "tensors"_a, "constraints"_a, "seed"_a)
      .def("at", &Drawer::at, "index"_a, "check"_a)
      .def("value_seed", &Drawer::value_seed);
}

}  // namespace ridgeline::python
