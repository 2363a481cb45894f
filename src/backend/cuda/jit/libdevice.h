// The long tail of math functions, from NVIDIA's libdevice.
#pragma once

#include <span>

#include "codegen/lanes.h"
#include "ir/primitives.h"

namespace ridgeline::cuda {

/// Emits a call for each lane.
codegen::Lanes call_libdevice(ir::Primitive function, std::span<const codegen::Lanes> inputs);

/// Adds the functions that the module calls, if there are any. Throws RuntimeError, which names the
/// file, if it cannot be found.
void link_libdevice(llvm::Module& module);

}  // namespace ridgeline::cuda
