#include "core/gpu/context.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <utility>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/gpu/blocks.h"
#include "core/gpu/capture.h"
#include "core/gpu/deferred.h"

namespace ridgeline::cuda {
namespace {

constexpr std::size_t most_devices = 256;

constinit std::array<std::atomic<const Gpu*>, most_devices> started{};

struct StartingGpu {};
struct FaultCodes : std::map<std::pair<core::Fault, std::string>, std::uint32_t> {};

void pop_context() {
  CUctx_st* ours = nullptr;
  driver().cuCtxPopCurrent_v2.unchecked(&ours);
}

void swap_capture_mode(int& mode) { driver().cuThreadExchangeStreamCaptureMode.unchecked(&mode); }

[[noreturn]] void fail_in_capture(const char* what) {
  fail<RuntimeError>(
      "a stream is being captured into a CUDA graph, which cannot hold {}; make this call outside "
      "the capture",
      what);
}

Capture* capture_on(Stream stream) {
  if (!is_capturing(stream)) [[likely]]
    return nullptr;
  if (stream == nullptr) {
    fail<RuntimeError>(
        "a stream is being captured into a CUDA graph, and this call is on the default one; make "
        "the captured stream current, as rl.cuda.stream does, or make this call outside the "
        "capture");
  }
  return &Capture::of(stream);
}

std::unique_ptr<Gpu> start(int ordinal) {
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
  int mode = capture_mode_relaxed;
  swap_capture_mode(mode);
  const std::unique_ptr<int, void (*)(int*)> restores(&mode, [](int* theirs) {
    swap_capture_mode(*theirs);
    pop_context();
  });
  api.cuStreamCreate(&gpu->own_stream, stream_without_blocking);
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
    if (slot == nullptr) slot = start(device.index).release();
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

constinit std::atomic<const Peer*> peer = nullptr;

PushedContext::PushedContext(Device device) : gpu(gpu_of(device)) {
  driver().cuCtxPushCurrent_v2(gpu.context);
  swap_capture_mode(capture_mode_);
}

PushedContext::~PushedContext() {
  swap_capture_mode(capture_mode_);
  pop_context();
}

void PushedContext::order(Stream waiter, Stream other) const {
  if (waiter == other) return;
  if (is_capturing(waiter) || is_capturing(other))
    fail_in_capture("a wait between it and another stream");
  const Event reached(event_without_timing);
  reached.record(other);
  driver().cuStreamWaitEvent(waiter, reached.handle(), 0);
}

Context::Context(Device device)
    : PushedContext(device), stream(current_stream(device)), capture(capture_on(stream)) {}

void Context::refuse_capture() const {
  if (capture != nullptr) fail_in_capture("a wait, or a copy to or from the CPU");
}

void Context::finish() const {
  refuse_capture();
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
  if (capture != capture_status_none || stream != nullptr) return capture != capture_status_none;
  const Peer* const other = peer;
  if (other == nullptr) return false;
  int ordinal = 0;
  driver().cuCtxGetDevice(&ordinal);
  const Stream theirs =
      other->current_stream({DeviceType::cuda, static_cast<std::uint8_t>(ordinal)});
  return theirs != nullptr && is_capturing(theirs);
}

bool is_started(Device device) { return started[device.index] != nullptr && is_usable(device); }

std::uint32_t fault_code(core::Fault fault, const std::string& label) {
  const core::Locked<FaultCodes> codes;
  return codes->try_emplace({fault, label}, codes->size() + 1).first->second;
}

void synchronize(Device device) {
  const Context context(device);
  context.refuse_capture();
  release_postponed(context);
  driver().cuCtxSynchronize();
  release_finished();
  raise_fault(context.gpu);
}

}  // namespace ridgeline::cuda
