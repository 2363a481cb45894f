// Element access on the CPU with no code generator behind it, for factories, the reference and the
// lab.
#pragma once

#include <cstdint>

#include "core/convert.h"
#include "ridgeline/tensor.h"

namespace ridgeline::core {

/// Converts as `Tensor::to` does (docs/semantics.md) and writes one element.
void store(DType dtype, void* address, Scalar value);

/// Throws RuntimeError if `value` is beyond the range of `dtype`, by PyTorch's rules for `fill_`.
void check_fits(DType dtype, Scalar value);

/// How many values `arange` gives. Throws ValueError.
std::int64_t range_length(Scalar start, Scalar end, Scalar step, bool integral);

/// Copies between tensors of the same sizes, with any strides and dtypes. They must not overlap.
void plain_copy(const Tensor& target, const Tensor& source);

void plain_fill(const Tensor& target, Scalar value);

}  // namespace ridgeline::core
