// The reference for the suites that add.
#pragma once

#include "ridgeline/tensor.h"

namespace ridgeline::benchmarks {

/// For tensors of one rank that broadcast, both float32 or both of int8 and int32.
Tensor plain_add(const Tensor& a, const Tensor& b);

}  // namespace ridgeline::benchmarks
