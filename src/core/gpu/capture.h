// What a CUDA graph needs of ours for as long as it may be replayed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "core/gpu/driver.h"
#include "ridgeline/tensor.h"

namespace ridgeline::cuda {

/// The graph owns it, and with it all that it keeps.
class Capture {
 public:
  /// That which `stream` is part of. Needs a context. Throws RuntimeError if the capture has
  /// failed.
  static Capture& of(Stream stream);

  /// Keeps the tensor's memory, unless the tensor itself does not.
  void keep(const Tensor& tensor);
  void keep(const std::shared_ptr<const void>& object);

  /// An int64 that the stream's work adds to its seeds, so that each replay draws afresh. It is
  /// undefined until the stream's first draw, and only the thread that is using the stream may
  /// touch it.
  Tensor& seed_shift(Stream stream);

 private:
  std::mutex mutex_;
  std::map<const void*, Tensor> tensors_;
  std::map<const void*, std::shared_ptr<const void>> objects_;
  std::map<Stream, Tensor> seed_shifts_;
};

}  // namespace ridgeline::cuda
