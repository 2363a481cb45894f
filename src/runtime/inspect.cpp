#include "runtime/inspect.h"

#include "ops/lowering.h"
#include "reference/interpreter.h"

namespace ridgeline::runtime {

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

}  // namespace ridgeline::runtime
