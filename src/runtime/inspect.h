// What our own tools and tests need of a Kernel beyond the public interface.
#pragma once

#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

inline const std::vector<ir::Input>& inputs_of(const Kernel& kernel) {
  return KernelImpl::of(kernel).graph.inputs;
}

/// The positions of the arguments that this call would write to.
std::vector<std::size_t> written_arguments(const Kernel& kernel,
                                           std::span<const Argument> arguments);

/// The same graph, run as eager calls would run it: its own loops and its own output for each
/// operator.
Kernel unfused(const Kernel& kernel);

/// Runs the graph in the scalar reference interpreter, at some tens of nanoseconds an operation.
std::vector<Tensor> run_reference(const Kernel& kernel, std::span<const Argument> arguments,
                                  Generator& generator = default_generator());

}  // namespace ridgeline::runtime
