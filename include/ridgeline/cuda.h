// NVIDIA GPUs: counting them, choosing a stream, and waiting. See docs/cuda.md.
#pragma once

#include <memory>

#include "ridgeline/device.h"

struct CUstream_st;

namespace ridgeline::cuda {

/// The same type as CUstream and cudaStream_t. Null is the legacy default stream.
using Stream = CUstream_st*;

/// 0 if there is no driver.
int device_count();

/// The GPU that this thread chose with `cudaSetDevice` or its like, and otherwise the first.
Device current_device();

/// Waits for all work on a GPU. Throws RuntimeError if any of it divided an integer by zero.
void synchronize(Device device = current_device());

/// Where this thread's operators on `device` are queued.
Stream current_stream(Device device = current_device());

class Timeline;

/// Makes a stream this thread's current one while it lives. The stream may be destroyed afterwards.
class StreamScope {
 public:
  StreamScope(Device device, Stream stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  Device device_;
  std::shared_ptr<Timeline> own_;  ///< null for the default stream
  std::shared_ptr<Timeline> previous_;
};

}  // namespace ridgeline::cuda
