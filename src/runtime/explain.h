// A call's schedule as text.
#pragma once

#include <span>
#include <string>

#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

std::string explain(const KernelImpl& kernel, std::span<const Argument> arguments,
                    ExplainOptions options);

}  // namespace ridgeline::runtime
