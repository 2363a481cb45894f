#include "ops/bind.h"

#include <fmt/ranges.h>

#include <map>
#include <ranges>

#include "core/fail.h"
#include "core/tensor_impl.h"

namespace ridgeline::ops {
namespace {

TensorValue add_external(ir::Program& program, ir::Origin origin, const Tensor& tensor) {
  const detail::TensorImpl& impl = detail::TensorImpl::checked(tensor);
  program.buffers.push_back({origin, impl.signature.dtype, impl.layout(), impl.signature.device,
                             impl.signature.read_only});
  return {static_cast<std::int32_t>(program.buffers.size() - 1), impl.signature.dtype,
          impl.layout()};
}

void check_count(const ir::Graph& graph, std::size_t count) {
  constexpr std::size_t max_inputs = 1 << 20;
  if (graph.inputs.size() > max_inputs) {
    fail<ValueError>("{} inputs are more than the limit of {}", graph.inputs.size(), max_inputs);
  }
  std::size_t required = graph.inputs.size();
  while (required > 0 &&
         (graph.inputs[required - 1].symbol || graph.inputs[required - 1].default_value)) {
    --required;
  }
  if (count >= required && count <= graph.inputs.size()) return;
  const auto names = graph.inputs | std::views::transform(&ir::Input::name);
  fail<TypeError>("the graph takes {}{} arguments ({}), but was given {}",
                  required < names.size() ? fmt::format("{} to ", required) : "", names.size(),
                  fmt::join(names, ", "), count);
}

class Binder {
 public:
  explicit Binder(ir::Program& program) : program_(program) {}

  Value bind(const ir::Input& input, std::size_t position, const Argument& argument) {
    Value value = to_value(position, argument);
    // As in TorchScript, an int will do for a float.
    if (input.type.kinds == kinds::floating && value.kind() == kinds::integer) {
      value = program_.numbers.apply(Operation::to_float, value.number());
    }
    if ((value.kind() & input.type.kinds) == 0) {
      fail<TypeError>("it is declared {}, but is {}", describe(input.type.kinds),
                      describe(value.kind()));
    }
    if (value.is_tensor()) check_tensor(input, value.tensor());
    return value;
  }

  /// Call after all tensors are bound. `given` is absent if the argument was left out.
  Value bind_symbol(const ir::Input& input, const Value& given) {
    const auto known = symbols_.find(*input.symbol);
    if (given.is_none()) {
      if (known == symbols_.end()) {
        fail<TypeError>("it is required, since no input has the size SS({})", *input.symbol);
      }
      return Number{known->second.size};
    }
    if (known != symbols_.end()) {
      check_symbol(input, *input.symbol, program_.numbers.pin(given.number()).to_int());
    }
    return given;
  }

 private:
  struct Symbol {
    std::int64_t size;
    const ir::Input* first_seen;
  };

  Value to_value(std::size_t position, const Argument& argument) {
    if (argument.kind() == Argument::Kind::tensor) {
      return add_external(program_, ir::FromArgument{position}, argument.tensor());
    }
    if (argument.kind() == Argument::Kind::number) {
      return program_.numbers.argument(position, argument.number());
    }
    return ir::make_constant(argument);
  }

  void check_tensor(const ir::Input& input, const TensorValue& tensor) {
    if (input.type.dtype.value_or(tensor.dtype) != tensor.dtype) {
      fail<TypeError>("it is declared {}, but is {}", name(*input.type.dtype), name(tensor.dtype));
    }
    if (!input.type.sizes) return;
    const Dims& declared = *input.type.sizes;
    const Dims& sizes = tensor.layout.sizes;
    const auto agrees = [](std::int64_t want, std::int64_t size) {
      return want < 0 || want == size;
    };
    if (!std::equal(declared.begin(), declared.end(), sizes.begin(), sizes.end(), agrees)) {
      fail<ValueError>("it is declared with shape {}, but has shape {}",
                       ir::declared_shape(declared), to_string(sizes));
    }
    for (std::size_t d = 0; d < sizes.size(); ++d) {
      if (declared[d] < ir::Type::any_size) check_symbol(input, declared[d], sizes[d]);
    }
  }

  void check_symbol(const ir::Input& input, std::int64_t symbol, std::int64_t size) {
    const Symbol& known = symbols_.try_emplace(symbol, Symbol{size, &input}).first->second;
    if (known.size != size) {
      fail<ValueError>("it makes SS({}) {}, but {} makes it {}", symbol, size,
                       known.first_seen->name, known.size);
    }
  }

  ir::Program& program_;
  std::map<std::int64_t, Symbol> symbols_;
};

Value about(const ir::Input& input, const auto& function) {
  return core::in_context([&] { return "input " + input.name; }, function);
}

}  // namespace

std::vector<Value> bind(const ir::Graph& graph, std::span<const Argument> arguments,
                        ir::Program& program) {
  check_count(graph, arguments.size());
  std::vector<Value> values(graph.value_count);
  Binder binder(program);
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const ir::Input& input = graph.inputs[i];
    values[input.value] = i < arguments.size()
                              ? about(
                                    input, [&] { return binder.bind(input, i, arguments[i]); })
                              : input.default_value.value_or(Value());
  }
  for (const ir::Input& input : graph.inputs) {
    if (!input.symbol) continue;
    Value& value = values[input.value];
    value = about(input, [&] { return binder.bind_symbol(input, value); });
  }

  return values;
}

Value bind_input(const ir::Graph& graph, std::size_t position, const Argument& argument,
                 ir::Program& program) {
  const ir::Input& input = graph.inputs[position];
  return about(input, [&] { return Binder(program).bind(input, position, argument); });
}

TensorValue bind_captured(const ir::Graph& graph, std::size_t index, ir::Program& program) {
  return add_external(program, ir::FromCaptured{index}, graph.captured[index].value);
}

}  // namespace ridgeline::ops
