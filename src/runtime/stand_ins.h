// Arguments for planning a call before it is made. They have layouts, but no memory.
#pragma once

#include <bit>

#include "core/layout.h"
#include "ridgeline/factories.h"

namespace ridgeline::runtime {

/// These addresses are so far apart that no two arguments overlap. They are never followed.
inline void* stand_in_address(std::size_t position) {
  return std::bit_cast<void*>(static_cast<std::uintptr_t>(position + 1) << 47);
}

/// Without strides, it is row-major.
inline Tensor stand_in(std::size_t position, DType dtype, Ints sizes,
                       const std::optional<Dims>& strides) {
  BlobOptions options;
  if (strides) options.strides = Ints(*strides);
  return from_blob(stand_in_address(position), sizes, dtype, options);
}

}  // namespace ridgeline::runtime
