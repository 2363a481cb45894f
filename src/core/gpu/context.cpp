#include "core/gpu/context.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <utility>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/per_thread.h"

namespace ridgeline::cuda {
namespace {

constexpr std::size_t most_devices = 256;

constinit std::array<std::atomic<const Gpu*>, most_devices> started{};

using Streams = std::array<Stream, most_devices>;
constinit thread_local Streams* current_streams = nullptr;

struct StartingGpu {};
struct FaultCodes : std::map<std::pair<core::Fault, std::string>, std::uint32_t> {};

void pop_context() {
  CUctx_st* ours = nullptr;
  driver().cuCtxPopCurrent_v2.unchecked(&ours);
}

void refuse_capture(Stream stream) {
  if (is_capturing(stream)) {
    fail<RuntimeError>(
        "a stream is being captured into a CUDA graph, which Ridgeline does not support; make this "
        "call outside the capture");
  }
}

std::unique_ptr<Gpu> start(int ordinal, Stream stream) {
  const Driver& api = driver();
  auto gpu = std::make_unique<Gpu>();
  int device = 0;
  int l2_bytes = 0;
  std::size_t memory_bytes = 0;

  api.cuDeviceGet(&device, ordinal);
  api.cuDeviceGetAttribute(&l2_bytes, attribute_l2_bytes, device);

  api.cuDeviceTotalMem_v2(&memory_bytes, device);
  gpu->l2_bytes = l2_bytes;

  api.cuDevicePrimaryCtxRetain(&gpu->context, device);
  api.cuCtxPushCurrent_v2(gpu->context);
  const std::unique_ptr<Gpu, void (*)(Gpu*)> pops(gpu.get(), [](Gpu*) { pop_context(); });
  refuse_capture(stream);  // The allocations below would break it.
  // A pool of our own, so that its settings do not reach other libraries.
  const PoolProperties properties{.device = ordinal};
  api.cuMemPoolCreate(&gpu->pool, &properties);
  std::uint64_t kept_bytes = memory_bytes / 8;
  api.cuMemPoolSetAttribute(gpu->pool, pool_release_threshold, &kept_bytes);
  void* fault = nullptr;
  api.cuMemHostAlloc(&fault, sizeof *gpu->fault, host_memory_portable_and_mapped);
  gpu->fault = new (fault) FaultRecord();
  return gpu;
}

const Gpu& gpu_of(Device device) {
  check_usable(device);
  std::atomic<const Gpu*>& slot = started[device.index];
  if (slot == nullptr) [[unlikely]] {
    const core::Locked<StartingGpu> only_thread;
    if (slot == nullptr) slot = start(device.index, current_stream(device)).release();
  }
  return *slot;
}

void raise_fault(const Gpu& gpu) {
  const std::uint64_t code = std::atomic_ref(gpu.fault->code).exchange(0);
  if (code == 0) return;
  const core::Locked<FaultCodes> codes;
  const auto found = std::ranges::find(*codes, code, &FaultCodes::value_type::second);
  const auto& [fault, label] = found->first;
  core::raise(fault, label, gpu.fault->value, gpu.fault->size, ", in an earlier call on the GPU");
}

}  // namespace

PushedContext::PushedContext(Device device) : gpu(gpu_of(device)) {
  driver().cuCtxPushCurrent_v2(gpu.context);
}

PushedContext::~PushedContext() { pop_context(); }

void PushedContext::order(Stream waiter, Stream other) const {
  if (waiter == other) return;
  refuse_capture(waiter);
  refuse_capture(other);
  const Event reached(event_without_timing);
  reached.record(other);
  driver().cuStreamWaitEvent(waiter, reached.handle(), 0);
}

Context::Context(Device device) : PushedContext(device), stream(current_stream(device)) {
  refuse_capture(stream);
}

void Context::finish() const {
  driver().cuStreamSynchronize(stream);
  raise_fault(gpu);
}

bool is_capturing(Stream stream) {
  const auto& ask = driver().cuStreamIsCapturing;
  int capture = capture_status_none;
  const int status = ask.unchecked(stream, &capture);
  // The legacy stream waits for all blocking streams, so it is refused while any is captured.
  if (status == error_capture_implicit) return true;
  if (status != success) fail_driver_call(ask.name, status);
  return capture != capture_status_none;
}

bool is_started(Device device) { return started[device.index] != nullptr && is_usable(device); }

std::uint32_t fault_code(core::Fault fault, const std::string& label) {
  const core::Locked<FaultCodes> codes;
  return codes->try_emplace({fault, label}, codes->size() + 1).first->second;
}

void synchronize(Device device) {
  const Context context(device);
  driver().cuCtxSynchronize();
  raise_fault(context.gpu);
}

Stream current_stream(Device device) {
  return current_streams != nullptr ? (*current_streams)[device.index] : nullptr;
}

Stream exchange_stream(Device device, Stream stream) {
  const auto handle = reinterpret_cast<std::uintptr_t>(stream);
  if (handle == per_thread_stream_handle) {
    fail<ValueError>("the per-thread default stream is not supported; create a stream");
  }
  if (current_streams == nullptr && core::create_for_thread(current_streams) == nullptr) return {};
  return std::exchange((*current_streams)[device.index],
                       handle == legacy_stream_handle ? nullptr : stream);
}

StreamScope::StreamScope(Device device, Stream stream) : device_(device) {
  check_usable(device);
  previous_ = exchange_stream(device, stream);
}

StreamScope::~StreamScope() { exchange_stream(device_, previous_); }

}  // namespace ridgeline::cuda
