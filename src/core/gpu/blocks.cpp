#include "core/gpu/blocks.h"

#include <algorithm>
#include <atomic>
#include <boost/container/small_vector.hpp>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/gpu/context.h"
#include "core/tensor_impl.h"

namespace ridgeline::cuda {

struct Block {
  Device device;
  Address address = 0;
  std::mutex mutex{};
  boost::container::small_vector<Stream, 2> streams{};  ///< that have used it, the latest last
  bool lent = false;                                    ///< to a stream that is not among them
};

namespace {

/// Null for memory that is not ours.
Block* block_of(const Tensor& tensor) {
  const detail::TensorImpl& owner = detail::TensorImpl::checked(tensor).owner();
  return owner.holds == detail::TensorImpl::Holds::gpu_block ? static_cast<Block*>(owner.held)
                                                             : nullptr;
}

/// Blocks that were dropped during a capture, which would have taken their freeing for its own.
struct Postponed : std::vector<Block*> {};
constinit std::atomic<bool> any_postponed = false;

void release_postponed() {
  if (!any_postponed.load(std::memory_order_relaxed) || !any_postponed.exchange(false)) return;
  const Postponed blocks = std::exchange(*core::Locked<Postponed>(), {});
  for (Block* const block : blocks) release(block);
}

void release_pool(const Context& context) {
  release_postponed();
  driver().cuCtxSynchronize();
  driver().cuMemPoolTrimTo(context.gpu.pool, 0);
}

}  // namespace

Allocation allocate(Device device, std::int64_t bytes) {
  const Context context(device);
  release_postponed();
  std::unique_ptr<Block> block(new Block{.device = device, .streams = {context.stream}});
  const auto& from_pool = driver().cuMemAllocFromPoolAsync;
  const auto attempt = [&] {
    return from_pool.unchecked(&block->address, bytes, context.gpu.pool, context.stream);
  };
  int status = attempt();
  if (status == error_out_of_memory) {
    release_pool(context);
    status = attempt();
  }
  if (status == error_out_of_memory) {
    fail<MemoryError>("cannot allocate {} bytes on {}", bytes, name(device));
  }
  if (status != success) fail_driver_call(from_pool.name, status);
  auto* const data = reinterpret_cast<char*>(block->address);  // NOLINT(performance-no-int-to-ptr)
  return {block.release(), data};
}

void release(Block* block) noexcept {
  std::unique_ptr<Block> owned(block);
  try {
    const PushedContext context(block->device);
    if (std::ranges::any_of(block->streams, is_capturing) ||
        (block->lent && is_capturing(current_stream(block->device)))) {
      core::Locked<Postponed>()->push_back(owned.release());
      any_postponed = true;
      return;
    }
    if (block->lent) driver().cuCtxSynchronize();
    for (const Stream stream : block->streams) context.order(block->streams.back(), stream);
    driver().cuMemFreeAsync(block->address, block->streams.back());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // At exit, in a forked child or after a CUDA kernel's crash, the memory is gone with its
    // context.
  }
}

void use(const Context& context, const Tensor& tensor) {
  Block* const block = block_of(tensor);
  if (block == nullptr) return;
  const std::lock_guard lock(block->mutex);
  auto& streams = block->streams;
  if (streams.back() == context.stream) [[likely]]
    return;
  context.order(context.stream, streams.back());
  streams.erase(std::remove(streams.begin(), streams.end(), context.stream), streams.end());
  streams.push_back(context.stream);
}

void lend(const Tensor& tensor, Stream consumer) {
  const Context context(tensor.device());
  use(context, tensor);
  if (consumer == context.stream) return;
  context.order(consumer, context.stream);
  if (Block* const block = block_of(tensor)) {
    const std::lock_guard lock(block->mutex);
    block->lent = true;
  }
}

void release_pools() {
  for (int index = 0; index <= UINT8_MAX; ++index) {
    const Device device{DeviceType::cuda, static_cast<std::uint8_t>(index)};
    if (is_started(device)) release_pool(Context(device));
  }
}

}  // namespace ridgeline::cuda
