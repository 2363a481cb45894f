#include "runtime/inspect.h"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/recording.h"
#include "ops/lowering.h"
#include "ops/table.h"
#include "reference/interpreter.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {
namespace {

namespace kinds = ir::kinds;

InputDescription::Kind kind_of(ir::Kinds set) {
  using Kind = InputDescription::Kind;
  if ((set & kinds::tensor) != 0) return Kind::tensor;
  if ((set & kinds::number) == kinds::number) return Kind::number;
  if ((set & kinds::integer) != 0) return Kind::integer;
  if ((set & kinds::floating) != 0) return Kind::floating;
  return (set & kinds::boolean) != 0 ? Kind::boolean : Kind::other;
}

std::string signature_of(const ir::Schema& op) {
  std::vector<std::string> parts;
  bool keywords = false;
  for (const ir::Parameter& parameter : op.parameters) {
    if (parameter.keyword_only && !std::exchange(keywords, true)) parts.emplace_back("*");
    parts.push_back(fmt::format("{}{}{}", parameter.name, parameter.default_value ? "=" : "",
                                parameter.default_text));
  }
  return fmt::format("{}({})", op.name(), fmt::join(parts, ", "));
}

}  // namespace

std::vector<InputDescription> describe_inputs(const Kernel& kernel) {
  const auto to_vector = [](const std::optional<core::Dims>& dims) {
    return dims ? std::optional(Ints(*dims).to_vector()) : std::nullopt;
  };
  std::vector<InputDescription> descriptions;
  for (const ir::Input& input : KernelImpl::of(kernel).graph.inputs) {
    descriptions.push_back({input.name.substr(input.name.starts_with('%') ? 1 : 0),
                            kind_of(input.type.kinds), input.type.dtype,
                            to_vector(input.type.sizes), to_vector(input.type.strides),
                            input.symbol || input.default_value});
  }
  return descriptions;
}

std::vector<std::size_t> written_arguments(const Kernel& kernel,
                                           std::span<const Argument> arguments) {
  std::vector<std::size_t> positions;
  const ir::Program program = ops::lower(KernelImpl::of(kernel).graph, arguments);
  for (const ir::Buffer& buffer : program.buffers) {
    const auto* const argument = std::get_if<ir::FromArgument>(&buffer.origin);
    if (argument != nullptr && buffer.written) positions.push_back(argument->position);
  }
  return positions;
}

Kernel unfused(const Kernel& kernel) {
  const KernelImpl& impl = KernelImpl::of(kernel);
  return KernelImpl::make(
      impl.graph, backend::PlanOptions{passes::Fusion::within_operators, impl.options.hardware});
}

std::vector<Tensor> run_reference(const Kernel& kernel, std::span<const Argument> arguments,
                                  Generator& generator) {
  return reference::run(KernelImpl::of(kernel).graph, arguments, generator);
}

Kernel operator_kernel(std::string_view name, std::span<const Argument> example) {
  return KernelImpl::make(frontend::eager_graph(
      example.empty() ? ops::only_overload(name, ops::Style::cpp)
                      : frontend::resolve(ops::overloads_of(name, ops::Style::cpp), example, false)
                            .overload()));
}

std::vector<OperatorDescription> describe_operators() {
  std::vector<OperatorDescription> descriptions;
  for (const ir::Schema& op : ops::operators()) {
    if (op.has(ir::trait::is_internal)) continue;
    descriptions.push_back({std::string(op.name()), signature_of(op), std::string(op.summary),
                            static_cast<int>(op.operand_count()), op.has(ir::trait::is_pointwise),
                            op.has(ir::trait::writes_input), op.has(ir::trait::has_in_place)});
  }
  return descriptions;
}

}  // namespace ridgeline::runtime
