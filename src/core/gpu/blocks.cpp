#include "core/gpu/blocks.h"

#include <algorithm>
#include <atomic>
#include <boost/container/small_vector.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/gpu/capture.h"
#include "core/gpu/deferred.h"
#include "core/gpu/streams.h"
#include "core/tensor_impl.h"

namespace ridgeline::cuda {

struct Block {
  Device device;
  Address address = 0;                ///< 0 for another library's memory
  std::function<void()> give_back{};  ///< for such memory, once the last tensor over it is gone
  std::mutex mutex{};
  /// Those that have used it, the latest last.
  boost::container::small_vector<std::shared_ptr<Timeline>, 2> streams{};
  bool lent = false;  ///< to a stream whose later work we cannot see
};

namespace {

using detail::TensorImpl;

struct ForeignBlocks : std::map<const TensorImpl*, std::unique_ptr<Block>> {};

/// Null for memory that the tensor does not keep alive.
Block* block_of(const Tensor& tensor) {
  const TensorImpl& owner = TensorImpl::checked(tensor).owner();
  if (owner.holds == TensorImpl::Holds::gpu_block) return static_cast<Block*>(owner.held);
  if (owner.holds != TensorImpl::Holds::foreign_memory) return nullptr;
  const core::Locked<ForeignBlocks> all;
  std::unique_ptr<Block>& block = (*all)[&owner];
  if (!block) block.reset(new Block{.device = tensor.device()});
  return block.get();
}

/// Blocks that cannot be freed where they were dropped. A capture would have taken that for its
/// own work, or they are lent, and need a wait for the whole GPU that would break any capture.
struct Postponed : std::vector<Block*> {};
constinit std::atomic<bool> any_postponed = false;

void release_pool(const Context& context) {
  context.refuse_capture();
  release_postponed(context);
  driver().cuCtxSynchronize();
  driver().cuMemPoolTrimTo(context.gpu.pool, 0);
}

void release_or_postpone(Block* block, bool may_wait) noexcept {
  std::unique_ptr<Block> owned(block);
  try {
    const PushedContext context(block->device);
    if (std::ranges::any_of(block->streams, &Timeline::is_captured) ||
        (block->lent && (!may_wait || is_capturing(nullptr)))) {
      core::Locked<Postponed>()->push_back(owned.release());
      any_postponed = true;
      return;
    }
    if (block->lent) driver().cuCtxSynchronize();
    // Any other stream than this thread's may be gone by now.
    const Stream current = current_stream(block->device);
    const bool ends_here = !block->streams.empty() && block->streams.back()->stream() == current;
    const Stream last = ends_here ? current : context.gpu.own_stream;
    for (const auto& stream : block->streams) stream->precede(context, last);
    if (!block->give_back) return driver().cuMemFreeAsync(block->address, last);
    auto done = std::make_unique<Event>(event_without_timing);
    done->record(last);
    defer(std::move(block->give_back), block->device, std::move(done));
  } catch (const std::exception&) {
    // At exit, in a forked child or after a CUDA kernel's crash, no work is left, and our memory is
    // gone with its context.
    if (block->give_back) defer(std::move(block->give_back));
  }
}

}  // namespace

Allocation allocate(Device device, std::int64_t bytes) {
  const Context context(device);
  release_postponed(context);
  std::unique_ptr<Block> block(new Block{.device = device});
  // A graph that allocated for itself would have to free the memory again before each replay.
  const Stream stream = context.capture != nullptr ? context.gpu.own_stream : context.stream;
  if (context.capture == nullptr) block->streams = {Timeline::current(device)};
  const auto& from_pool = driver().cuMemAllocFromPoolAsync;
  const auto attempt = [&] {
    return from_pool.unchecked(&block->address, bytes, context.gpu.pool, stream);
  };
  int status = attempt();
  if (status == error_out_of_memory && context.capture == nullptr) {
    release_pool(context);
    if (const Peer* const other = peer) other->release_cache();
    status = attempt();
  }
  if (status == error_out_of_memory) {
    fail<MemoryError>("cannot allocate {} bytes on {}", bytes, name(device));
  }
  if (status != success) fail_driver_call(from_pool.name, status);
  if (context.capture != nullptr) driver().cuStreamSynchronize(stream);
  auto* const data = reinterpret_cast<char*>(block->address);  // NOLINT(performance-no-int-to-ptr)
  return {block.release(), data};
}

void release(Block* block) noexcept { release_or_postpone(block, /*may_wait=*/false); }

void release_postponed(const Context& context) {
  if (context.capture != nullptr || !any_postponed.load(std::memory_order_relaxed) ||
      !any_postponed.exchange(false))
    return;
  const Postponed blocks = std::exchange(*core::Locked<Postponed>(), {});
  for (Block* const block : blocks) release_or_postpone(block, /*may_wait=*/true);
}

void give_back(const TensorImpl& owner, std::function<void()> release) noexcept {
  ForeignBlocks::node_type used = core::Locked<ForeignBlocks>()->extract(&owner);
  if (!used) return release();
  used.mapped()->give_back = std::move(release);
  cuda::release(used.mapped().release());
  release_finished();
}

void use(const Context& context, const Tensor& tensor) {
  Block* const block = block_of(tensor);
  if (block == nullptr) return;
  const std::shared_ptr<Timeline>& own = Timeline::current(block->device);
  const std::lock_guard lock(block->mutex);
  auto& streams = block->streams;
  if (context.capture != nullptr) {
    // A graph cannot wait for work outside it, so the host does. Its replays are the user's to
    // order.
    context.capture->keep(tensor);
    if (streams.empty() || streams.back()->is_captured()) return;
    streams.back()->precede(context, context.gpu.own_stream);
    return driver().cuStreamSynchronize(context.gpu.own_stream);
  }
  if (!streams.empty() && streams.back() == own) [[likely]]
    return;
  if (!streams.empty()) streams.back()->precede(context, context.stream);
  streams.erase(std::remove(streams.begin(), streams.end(), own), streams.end());
  streams.push_back(own);
}

bool is_unused(const Tensor& tensor) {
  const TensorImpl& owner = TensorImpl::checked(tensor).owner();
  return owner.holds == TensorImpl::Holds::foreign_memory &&
         !core::Locked<ForeignBlocks>()->contains(&owner);
}

void lend(const Tensor& tensor, Stream consumer) {
  const Context context(tensor.device());
  use(context, tensor);
  // Of all streams, only the default one is sure to be there when the memory is freed.
  if (consumer == nullptr && context.stream == nullptr) return;
  context.order(consumer, context.stream);
  if (Block* const block = block_of(tensor)) {
    const std::lock_guard lock(block->mutex);
    block->lent = true;
  }
}

void release_pools() {
  release_finished();
  for (int index = 0; index <= UINT8_MAX; ++index) {
    const Device device{DeviceType::cuda, static_cast<std::uint8_t>(index)};
    if (is_started(device)) release_pool(Context(device));
  }
}

}  // namespace ridgeline::cuda
