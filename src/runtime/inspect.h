// What our own tools and tests need of a Kernel beyond the public interface.
#pragma once

#include "ir/queries.h"
#include "ops/lowering.h"
#include "reference/interpreter.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

inline const std::vector<ir::Input>& inputs_of(const Kernel& kernel) {
  return KernelImpl::of(kernel).graph.inputs;
}

/// The positions of the arguments that this call would write to.
inline std::vector<std::size_t> written_arguments(const Kernel& kernel,
                                                  std::span<const Argument> arguments) {
  return ir::written_arguments(ops::lower(KernelImpl::of(kernel).graph, arguments));
}

/// The same graph, run as eager calls would run it: its own loops and its own output for each
/// operator.
inline Kernel unfused(const Kernel& kernel) {
  const KernelImpl& impl = KernelImpl::of(kernel);
  return KernelImpl::make(impl.graph, {passes::Fusion::within_operators, impl.options.hardware});
}

/// Runs the graph in the scalar reference interpreter, at some tens of nanoseconds an operation.
inline std::vector<Tensor> run_reference(const Kernel& kernel, std::span<const Argument> arguments,
                                         Generator& generator = default_generator()) {
  return reference::run(KernelImpl::of(kernel).graph, arguments, generator);
}

}  // namespace ridgeline::runtime
