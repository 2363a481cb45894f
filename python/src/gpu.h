// What `ridgeline.cuda` is made of.
#pragma once

#include "bridge.h"
#include "ridgeline/cuda.h"

namespace ridgeline::python {

void bind_cuda(nb::module_& module);

/// From the integer by which Python's libraries pass a stream around.
inline cuda::Stream to_stream(std::uintptr_t handle) {
  return reinterpret_cast<cuda::Stream>(handle);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace ridgeline::python
