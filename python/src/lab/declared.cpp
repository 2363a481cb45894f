#include "declared.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "calls.h"
#include "lab/cases/contents.h"

namespace ridgeline::python {
namespace {

using lab::Tensors;

/// Python passes dtypes as text.
using Value = std::variant<bool, std::int64_t, double, std::string, lab::Sizes>;

template <class T>
T field(nb::handle record, const char* name) {
  return nb::cast<T>(record.attr(name));
}

template <class T>
std::vector<T> listed(std::span<const T> items) {
  return {items.begin(), items.end()};
}

lab::detail::Returned returned_from(nb::handle results) {
  lab::detail::Returned returned;
  for (const nb::handle result : results) {
    if (nb::isinstance<nb::bool_>(result)) {
      returned.push_back(lab::detail::number_result(nb::cast<bool>(result)));
    } else if (nb::isinstance<nb::int_>(result)) {
      std::int64_t value = 0;
      returned.push_back(lab::detail::number_result(
          nb::try_cast(result, value) ? Scalar(value)
                                      : Scalar::from_unsigned(nb::cast<std::uint64_t>(result))));
    } else if (nb::isinstance<nb::float_>(result)) {
      returned.push_back(lab::detail::number_result(nb::cast<double>(result)));
    } else {
      returned.push_back({nb::cast<Tensor>(result)});
    }
  }
  return returned;
}

lab::detail::Once once_of(const nb::object& function) {
  return [function](Tensors operands) {
    return for_case([&] { return returned_from(function(listed(operands))); });
  };
}

lab::Implementation read_implementation(nb::handle declared) {
  const auto bind =
      [prepare = nb::object(declared.attr("prepare")), note = nb::object(declared.attr("note")),
       results = nb::object(declared.attr("results"))](lab::detail::Rotation& rotation) {
        const bool rotates = rotation.copies.size() > 1;
        const auto call_for = [&](Tensors operands) {
          return for_case([&] { return BoundCall(prepare(listed(operands), rotates)); });
        };
        // Python counts the references to what was returned, so it gets the only one, in a list.
        const auto convert = [results](nb::object value) {
          nb::list box;
          box.append(value);
          value.reset();
          return for_case([&] { return returned_from(results(box)); });
        };
        lab::detail::Bound bound = lab::detail::bind(call_for, convert, rotation);
        if (results.is_none())
          bound.once = [](std::size_t /*copy*/) { return lab::detail::Returned(); };
        bound.note = nb::cast<std::string>(note());
        return bound;
      };
  return {field<std::string>(declared, "name"), bind, field<bool>(declared, "is_prepared")};
}

void read_operands(nb::handle declared, lab::Case& into) {
  for (const nb::handle operand : declared.attr("operands")) {
    const auto role = field<std::string>(operand, "role");
    const auto add = role == "input"    ? &lab::Case::input
                     : role == "output" ? &lab::Case::output
                                        : &lab::Case::updated;
    (into.*add)(field<std::string>(operand, "name"), field<Tensor>(operand, "tensor"));
  }
}

lab::Config read_config(nb::handle declared) {
  lab::Config config{.tag = field<std::string>(declared, "tag"),
                     .label = field<std::string>(declared, "label")};
  for (const auto& [name, value] :
       field<std::vector<std::pair<std::string, Value>>>(declared, "attributes")) {
    config.attributes.push_back(
        {name, std::visit([](const auto& held) { return lab::Value(held); }, value)});
  }
  return config;
}

nb::dict attributes_of(const lab::Config& config) {
  nb::dict attributes;
  for (const auto& [name, value] : config.attributes) {
    attributes[nb::cast(name)] = std::visit(
        []<class T>(const T& held) {
          if constexpr (std::is_same_v<T, DType>) {
            return nb::cast(lab::to_string(held));
          } else {
            return nb::cast(held);
          }
        },
        value);
  }
  return attributes;
}

}  // namespace

void read_case(nb::handle declared, lab::Case& into) {
  lab::CaseContents& contents = lab::CaseContents::of(into);
  read_operands(declared, into);
  for (const nb::handle one : declared.attr("implementations")) {
    contents.implementations.push_back(read_implementation(one));
  }
  if (const nb::object reference = declared.attr("reference"); !reference.is_none()) {
    contents.reference = once_of(reference);
    contents.unread_types = [types = nb::object(declared.attr("unread_types"))] {
      return nb::cast<std::string>(types());
    };
  }
  if (const auto bounds = field<std::optional<std::pair<double, double>>>(declared, "tolerance")) {
    contents.tolerance = lab::Tolerance{bounds->first, bounds->second};
  }
  if (const nb::object check = declared.attr("checker"); !check.is_none()) {
    into.checker([check](Tensors operands, Tensors results) {
      for_case([&] { check(listed(operands), listed(results)); });
    });
  }
  if (const nb::object draw = declared.attr("fresh_values"); !draw.is_none()) {
    into.fresh_values([draw](Tensors operands) { for_case([&] { draw(listed(operands)); }); });
  }
  if (const nb::object reset = declared.attr("before_each_call"); !reset.is_none()) {
    into.before_each_call(
        [reset](Tensors operands) { for_case([&] { reset(listed(operands)); }); });
  }
  into.flops(field<std::int64_t>(declared, "flops"));
  contents.traffic = field<std::optional<lab::Traffic>>(declared, "traffic");
  contents.skipped = field<std::optional<std::string>>(declared, "skipped");
}

lab::Benchmark read_benchmark(nb::handle declared) {
  using Names = std::vector<std::string>;
  lab::Benchmark benchmark{
      .suite = field<std::string>(declared, "suite"),
      .operators = field<Names>(declared, "operators"),
      .configs = {},
      .fuzz = {field<Names>(declared, "fuzz_sizes"), field<bool>(declared, "fuzz_strides")},
      .fuzzed = field<bool>(declared, "fuzzed"),
      .backward = field<bool>(declared, "backward"),
      .foreign_devices = field<bool>(declared, "foreign_devices")};
  for (const nb::handle config : declared.attr("configs")) {
    benchmark.configs.push_back(read_config(config));
  }
  benchmark.declare = [declare = nb::object(declared.attr("declare"))](lab::Case& into) {
    for_case([&] { read_case(declare(into.op(), attributes_of(into.config())), into); });
  };
  if (const nb::object summary = declared.attr("summary"); !summary.is_none()) {
    benchmark.summary = [summary](std::span<const lab::Row> rows) {
      return for_case([&] { return nb::cast<std::string>(summary(listed(rows))); });
    };
  }
  return benchmark;
}

}  // namespace ridgeline::python
