// Moving and filling bytes on any device, with no generated code. Work on a GPU goes to the current
// stream, and whatever touches the host's memory is over when the call returns.
#pragma once

#include <cstdint>

#include "ridgeline/tensor.h"

namespace ridgeline::core {

/// A place in a tensor's memory.
struct BytesOf {
  const Tensor& tensor;
  std::int64_t offset = 0;  ///< from its first element
};

/// The two ranges must not overlap.
void copy_bytes(BytesOf target, BytesOf source, std::int64_t count);

void fill_bytes(BytesOf target, std::uint8_t value, std::int64_t count);

/// The tensor itself if it is there. Otherwise a copy with the same strides, gaps included.
Tensor on_device(const Tensor& tensor, Device device);

inline Tensor on_host(const Tensor& tensor) { return on_device(tensor, {}); }

/// Sets every element of a new, dense tensor on a GPU.
void fill_on_gpu(const Tensor& target, Scalar value);

}  // namespace ridgeline::core
