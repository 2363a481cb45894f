// NVIDIA GPUs: counting them, choosing a stream, and waiting. See docs/cuda.md.
#pragma once

#include "ridgeline/device.h"

struct CUstream_st;

namespace ridgeline::cuda {

/// The same type as CUstream and cudaStream_t. Null is the legacy default stream.
using Stream = CUstream_st*;

/// 0 if there is no driver.
int device_count();

/// Waits for all work on a GPU. Throws RuntimeError if any of it divided an integer by zero.
void synchronize(Device device = {DeviceType::cuda, 0});

/// Where this thread's operators on `device` are queued.
Stream current_stream(Device device = {DeviceType::cuda, 0});

/// Makes a stream this thread's current one while it lives. The stream must outlive the tensors
/// that are made or used under it.
class StreamScope {
 public:
  StreamScope(Device device, Stream stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  Device device_;
  Stream previous_;
};

}  // namespace ridgeline::cuda
