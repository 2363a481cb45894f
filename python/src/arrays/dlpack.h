// Tensors to and from DLPack 1.x, and its earlier form without a version.
#pragma once

#include <dlpack/dlpack.h>

#include "bridge.h"

namespace ridgeline::python::dlpack {

/// A tensor over the described memory that keeps nothing alive.
Tensor borrow(const DLTensor& description, bool read_only = false);

/// Takes a capsule, or anything with `__dlpack__`. If `ordered`, the producer of a tensor on a GPU
/// is asked to make our current stream wait for it.
Tensor consume(nb::handle object, bool ordered = true);

/// The caller owns the result.
DLManagedTensorVersioned* manage(Tensor tensor, bool is_copy = false);

/// What `__dlpack__` returns.
nb::object to_capsule(Tensor tensor, bool versioned, bool is_copy);

DLDevice describe(Device device);

}  // namespace ridgeline::python::dlpack
