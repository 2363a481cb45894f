#include "runtime/eager.h"

#include <map>
#include <utility>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "runtime/recording.h"

namespace ridgeline::runtime {

EagerOperator::EagerOperator(graph::Overload overload) : overload_(overload) {
  const core::Locked<std::map<std::pair<const graph::Operator*, graph::Form>, KernelImpl>> kernels;
  kernel_ = &kernels->try_emplace({overload.op, overload.form}, graph::single_operator(overload))
                 .first->second;
}

Tensor EagerOperator::record(std::span<const Argument> arguments,
                             const Generator* generator) const {
  if (generator != nullptr) {
    core::fail<RuntimeError>("{}: inside fuse, give the generator to the kernel's run() instead",
                             overload_.name());
  }
  return Recording::active().record(overload_, arguments);
}

}  // namespace ridgeline::runtime
