// A GPU's memory, from a stream-ordered pool. A block remembers its streams, so that work on it is
// ordered without the user's help, and it is reused only once they are all done with it. Memory
// that another library has given us is followed in the same way.
#pragma once

#include <cstdint>
#include <functional>

#include "ridgeline/cuda.h"
#include "ridgeline/tensor.h"

namespace ridgeline::cuda {

class Context;
struct Block;

struct Allocation {
  Block* block;
  char* data;  ///< aligned to 256 bytes
};

/// On the current stream, or during a capture for any stream. Throws MemoryError, after it has
/// released the pool and the peer's cache, and tried again.
Allocation allocate(Device device, std::int64_t bytes);
/// A block that is lent, or that has a stream which is being captured, is only postponed.
void release(Block* block) noexcept;
/// Frees those, unless the context's stream is being captured. This may wait for the whole GPU.
void release_postponed(const Context& context);

/// Runs `release`, which frees the memory that `owner` holds for another library, once our work on
/// that memory has ended. That may be at a later `release_finished`.
void give_back(const detail::TensorImpl& owner, std::function<void()> release) noexcept;

/// Call before queuing work on a tensor of the context's GPU. Memory that the tensor does not keep
/// alive is the caller's to order.
void use(const Context& context, const Tensor& tensor);

/// Whether the tensor holds another library's memory, on which we have queued no work.
bool is_unused(const Tensor& tensor);

/// Lets another library work on the tensor in `consumer`, a stream that may not outlive this call.
void lend(const Tensor& tensor, Stream consumer);

/// Returns what the pools keep to the driver.
void release_pools();

}  // namespace ridgeline::cuda
