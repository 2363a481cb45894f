// The driver's entry points, with cuda.h's own declarations.

#include <cuda.h>
#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <utility>

#include "backend/cuda/jit/compiler.h"
#include "backend/cuda/simulator/grid.h"
#include "backend/cuda/simulator/simulator.h"

namespace ridgeline::simulator {

/// One stream of one GPU.
struct Queue {
  std::deque<std::function<void()>> work;
  std::int64_t done = 0;
  double seconds = 0;

  std::int64_t given() const { return done + std::ssize(work); }
  void run_until(std::int64_t count) {
    while (done < count) {
      const std::function<void()> next = std::move(work.front());
      work.pop_front();
      ++done;
      next();
    }
  }
};

}  // namespace ridgeline::simulator

using namespace ridgeline::simulator;

struct CUuserObject_st {
  CUhostFn destroy;
  void* pointer;
};
/// It also serves as its own executable form.
struct CUgraph_st {
  std::uint64_t number;
  std::vector<std::function<void()>> work{};
  std::vector<CUuserObject_st> objects{};
};
struct CUctx_st {
  int device;
  std::map<CUstream, Queue> queues{};
  std::map<CUstream, CUgraph> captured{};
  std::map<CUstream, bool> is_non_blocking{};
  std::set<CUstream> destroyed{};
  std::vector<std::map<CUstream, Queue>::node_type> orphans{};
  std::uintptr_t created = 0;
};
struct CUmemPoolHandle_st {
  int device;
};
struct CUevent_st {
  CUcontext context;
  Queue* queue = nullptr;
  std::int64_t position = 0;
  double seconds = 0;
};
struct CUfunc_st {
  CUcontext context;
  std::string ptx;
  std::shared_ptr<Program> program{};
};
struct CUmod_st {
  CUfunc_st kernel;
};

namespace {

constexpr double bytes_per_second = 1e12;
constexpr double launch_seconds = 2e-6;
constexpr std::int64_t longest_queue = 200;

struct State {
  std::recursive_mutex mutex;
  bool started = false;
  std::array<CUctx_st, 4> contexts{{{0}, {1}, {2}, {3}}};
  std::array<CUmemPoolHandle_st, 3> pools{{{0}, {1}, {2}}};
  Memory memory;
  std::vector<Call> calls;
  std::map<std::string, std::pair<int, int>> failures;
  std::int64_t events = 0;
  std::int64_t modules = 0;
  std::uint64_t graphs = 0;
};
State& state = *new State;

constinit thread_local std::array<CUcontext, 16> context_stack{};
constinit thread_local std::size_t context_depth = 0;
constinit thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

void require(bool holds, const char* rule) {
  if (!holds) throw Misuse(rule);
}

CUctx_st& current() {
  require(context_depth > 0, "no context is current");
  return *context_stack[context_depth - 1];
}

template <class Body>
CUresult enter(const char* name, const Body& body, CUstream stream = nullptr) {
  const std::lock_guard lock(state.mutex);
  if (state.calls.size() < 100'000)
    state.calls.push_back({name, reinterpret_cast<std::uintptr_t>(stream)});
  if (auto& [status, times] = state.failures[name]; times > 0) {
    --times;
    return static_cast<CUresult>(status);
  }
  try {
    require(state.started || name == std::string_view("cuInit"), "cuInit has not been called");
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUDA_SUCCESS;
    } else {
      return body();
    }
  } catch (const FailedAssertion&) {
    return CUDA_ERROR_ASSERT;
  } catch (const Misuse& misuse) {
    // The tests fail on these words, since our destructors ignore a status.
    fmt::print(stderr, "misuse of the driver, in {}: {}\n", name, misuse.what());
    return CUDA_ERROR_ILLEGAL_STATE;
  }
}

/// A capture on any stream also puts the legacy stream out of use, as one on a blocking stream
/// does.
void require_no_capture(CUstream stream) {
  require(!current().destroyed.contains(stream), "a stream that has been destroyed");
  require(stream == nullptr ? current().captured.empty() : !current().captured.contains(stream),
          "a call that joins or breaks a capture");
}

/// For a call that any capture forbids, unless the thread has said that it is safe.
void require_relaxed() {
  require(current().captured.empty() || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
          "an unsafe call during a capture");
}

Queue& enqueue(CUstream stream, double seconds, std::function<void()> work) {
  require_no_capture(stream);
  Queue& queue = current().queues[stream];
  queue.work.push_back(std::move(work));
  queue.seconds += seconds;
  queue.run_until(queue.given() - longest_queue);
  return queue;
}

/// For the work that a graph may hold.
void enqueue_or_capture(CUstream stream, double seconds, std::function<void()> work) {
  if (current().captured.contains(stream))
    return current().captured[stream]->work.push_back(std::move(work));
  enqueue(stream, seconds, std::move(work));
}

/// `move(device)` runs in the stream's turn. No graph may hold it if it needs the host, or frees.
template <class Move>
CUresult queue_move(const char* name, CUstream stream, std::size_t bytes, const Move& move) {
  const auto body = [&] {
    if (!std::string_view(name).starts_with("cuMemcpyDtoD") &&
        !std::string_view(name).starts_with("cuMemset")) {
      require_no_capture(stream);
      require_relaxed();
    }
    enqueue_or_capture(stream, bytes / bytes_per_second, std::bind_front(move, current().device));
  };
  return enter(name, body, stream);
}

void finish_context() {
  require_no_capture(nullptr);
  for (auto& [stream, queue] : current().queues) queue.run_until(queue.given());
  for (auto& orphan : current().orphans) {
    if (orphan) orphan.mapped().run_until(orphan.mapped().given());
  }
}

}  // namespace

namespace ridgeline::simulator {

std::vector<Call> take_calls() {
  const std::lock_guard lock(state.mutex);
  return std::exchange(state.calls, {});
}

void fail_next(const std::string& name, int status, int times) {
  const std::lock_guard lock(state.mutex);
  state.failures[name] = {status, times};
}

Held held() {
  const std::lock_guard lock(state.mutex);
  return {state.memory.allocation_count(), state.events, state.modules,
          static_cast<std::int64_t>(context_depth)};
}

}  // namespace ridgeline::simulator

#undef cuEventElapsedTime

extern "C" {

CUresult cuGetErrorString(CUresult status, const char** text) {
  *text = status == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "simulated failure";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*flags*/) {
  return enter(__func__, [] { state.started = true; });
}

CUresult cuDeviceGetCount(int* count) {
  return enter(__func__, [&] { *count = state.contexts.size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return enter(__func__, [&] { *device = state.contexts.at(ordinal).device; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device == 2 ? 7 : 9},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device == 2 ? 5 : 0},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device == 3 ? 0 : 1},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 14}};
  return enter(__func__, [&] { *value = values.at(attribute); });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  return enter(__func__, [&] { *bytes = memory_bytes; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return enter(__func__, [&] { *context = &state.contexts.at(device); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return enter(__func__, [&] { context_stack.at(context_depth++) = context; });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return enter(__func__, [&] {
    *context = &current();
    --context_depth;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  if (context_depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  *device = current().device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return enter(__func__, finish_context); }

CUresult cuMemHostAlloc(void** data, std::size_t bytes, unsigned flags) {
  return enter(__func__, [&] {
    require_relaxed();
    *data = operator new(bytes);
    if ((flags & CU_MEMHOSTALLOC_DEVICEMAP) != 0) state.memory.map(current().device, *data, bytes);
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return enter(__func__, [&] {
    require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
            "a pool of no device's memory");
    *pool = &state.pools.at(properties->location.id);
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool /*pool*/, CUmemPool_attribute attribute,
                               void* /*value*/) {
  return enter(__func__, [&] {
    require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, "an unexpected attribute");
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool /*pool*/, std::size_t /*bytes*/) {
  return enter(__func__, [] {});
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  const auto allocate = [&] {
    require(pool->device == current().device, "another GPU's pool");
    require_no_capture(stream);
    require_relaxed();
    *address = state.memory.allocate(pool->device, bytes);
    return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  };
  return enter(__func__, allocate, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return queue_move(__func__, stream, 0, [=](int device) { state.memory.free(device, address); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  const std::string staged(static_cast<const char*>(from), bytes);
  return queue_move(__func__, stream, bytes, [=](int device) {
    std::memcpy(state.memory.at(device, to, bytes), staged.data(), bytes);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return queue_move(__func__, stream, bytes, [=](int device) {
    std::memcpy(to, state.memory.at(device, from, bytes), bytes);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return queue_move(__func__, stream, 2 * bytes, [=](int device) {
    require(to + bytes <= from || from + bytes <= to, "a copy onto itself");
    std::memcpy(state.memory.at(device, to, bytes), state.memory.at(device, from, bytes), bytes);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
  return queue_move(__func__, stream, bytes, [=](int device) {
    std::memset(state.memory.at(device, to, bytes), value, bytes);
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return enter(__func__, [&] { current().captured[stream] = new CUgraph_st{++state.graphs}; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return enter(__func__, [&] { *graph = current().captured.extract(stream).mapped(); });
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status,
                                   cuuint64_t* number, CUgraph* graph, const CUgraphNode** /*last*/,
                                   std::size_t* /*last_count*/) {
  return enter(__func__, [&] {
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *graph = current().captured.at(stream);
    *number = (*graph)->number;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject* object, void* pointer, CUhostFn destroy,
                            unsigned references, unsigned flags) {
  return enter(__func__, [&] {
    require(references == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,
            "a kind of object that is not simulated");
    *object = new CUuserObject_st{destroy, pointer};
  });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned references,
                                 unsigned flags) {
  return enter(__func__, [&] {
    require(references == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE,
            "an object that the graph does not own alone");
    graph->objects.push_back(*object);
    delete object;
  });
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return enter(__func__, [&] {
    for (const auto& work : reinterpret_cast<CUgraph>(graph)->work) enqueue(stream, 0, work);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return enter(__func__, [&] {
    if (!graph->objects.empty()) finish_context();
    for (const auto& [destroy, pointer] : graph->objects) destroy(pointer);
    delete graph;
  });
}

/// Its handle is the last one that was destroyed, if any is.
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return enter(__func__, [&] {
    CUctx_st& context = current();
    if (context.destroyed.empty()) {
      *stream = std::bit_cast<CUstream>(std::uintptr_t{1000} + context.created++);
    } else {
      *stream = context.destroyed.extract(context.destroyed.begin()).value();
      // The old stream's work goes on apart, where events still find it.
      context.orphans.push_back(context.queues.extract(*stream));
    }
    context.is_non_blocking[*stream] = (flags & CU_STREAM_NON_BLOCKING) != 0;
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return enter(__func__, [&] { current().destroyed.insert(stream); });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return enter(__func__, [&] {
    require(!current().destroyed.contains(stream), "a stream that has been destroyed");
    const auto blocks = [](const auto& it) { return !current().is_non_blocking[it.first]; };
    if (stream == nullptr && std::ranges::any_of(current().captured, blocks))
      return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = current().captured.contains(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                  : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto finish = [&] {
    require_no_capture(stream);
    require_relaxed();
    Queue& queue = current().queues[stream];
    queue.run_until(queue.given());
  };
  return enter(__func__, finish, stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  const auto wait = [&] {
    require(event->queue != nullptr, "a wait for an event that was not recorded");
    enqueue(stream, 0, [reached = *event] { reached.queue->run_until(reached.position); });
  };
  return enter(__func__, wait, stream);
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return enter(__func__, [&] {
    *event = new CUevent_st{&current()};
    ++state.events;
  });
}

CUresult cuEventDestroy(CUevent event) {
  return enter(__func__, [&] {
    delete event;
    --state.events;
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const auto record = [&] {
    require(event->context == &current(), "another context's event");
    Queue& queue = enqueue(stream, 0, [] {});
    *event = {event->context, &queue, queue.given(), queue.seconds};
  };
  return enter(__func__, record, stream);
}

CUresult cuEventSynchronize(CUevent event) {
  return enter(__func__, [&] {
    require_relaxed();
    event->queue->run_until(event->position);
  });
}

CUresult cuEventQuery(CUevent event) {
  return enter(__func__, [&] {
    return event->queue->done >= event->position ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return enter(__func__, [&] {
    require(end->queue->done >= end->position, "the time of an event that has not been reached");
    *milliseconds = 1e3 * (end->seconds - start->seconds);
  });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned /*option_count*/,
                            CUjit_option* /*options*/, void** /*values*/) {
  return enter(__func__, [&] {
    *module = new CUmod_st{{&current(), static_cast<const char*>(image)}};
    ++state.modules;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return enter(__func__, [&] {
    *function = &module->kernel;
    const bool found =
        module->kernel.ptx.find(fmt::format(".entry {}(", name)) != std::string::npos;
    return found ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return enter(__func__, [&] {
    require(module->kernel.context == &current(), "another context's module");
    require(module->kernel.program.use_count() <= 1, "a module that a queued launch needs");
    delete module;
    --state.modules;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z,
                        unsigned shared_bytes, CUstream stream, void** parameters, void** extra) {
  const char* const mode = std::getenv("RIDGELINE_SIMULATE");
  const bool runs_ir = mode != nullptr && mode == std::string_view("ir");
  // Outside our lock, which a thread that holds the engine's may be waiting for.
  const std::string ir = runs_ir && !function->program ? ridgeline::cuda::llvm_ir_of(function) : "";
  const auto launch = [&] {
    require(function->context == &current(), "another context's kernel");
    require(blocks > 0 && blocks <= INT32_MAX && threads <= 1024, "a grid beyond the limits");
    require(blocks_y * blocks_z * threads_y * threads_z == 1 && shared_bytes == 0 && !extra,
            "a kind of launch that is not simulated");
    if (!function->program) function->program = runs_ir ? from_ir(ir) : from_ptx(function->ptx);
    std::vector<std::uint64_t> words(function->program->parameter_count());
    for (std::size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], parameters[i], 8);
    enqueue_or_capture(stream, launch_seconds,
                       [=, program = function->program, device = current().device] {
                         run(*program, {state.memory, device, blocks, threads, words});
                       });
  };
  return enter(__func__, launch, stream);
}

}  // extern "C"
