// Devices. Each value has the one that PyTorch would give it, but a whole call runs on one.
#pragma once

#include <span>

#include "ops/vocabulary.h"

namespace ridgeline::ops {

/// Where an operator on these arguments puts its results. Throws RuntimeError if its tensors are on
/// different devices, 0-dim ones on the CPU aside.
Device common_device(const ir::Program& program, std::span<const Value> arguments);

/// Where the statements run: with the caller's tensors that they write, or else on the first GPU
/// that has a result. Other inputs and outputs are copied there and back. Throws RuntimeError.
Device running_device(const ir::Program& program);

}  // namespace ridgeline::ops
