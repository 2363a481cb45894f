// The part of NVIDIA's driver API that we use. It is loaded at run time, so that one build serves
// machines with and without a GPU. tests/backend/cuda/declarations.cpp checks all this against
// cuda.h.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "ridgeline/cuda.h"

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphNode_st;
struct CUuserObject_st;
struct CUmemPoolHandle_st;
struct CUmod_st;

namespace ridgeline::cuda {

using Address = unsigned long long;
using Pool = CUmemPoolHandle_st*;

inline constexpr int success = 0;
inline constexpr int error_out_of_memory = 2;
inline constexpr int error_not_ready = 600;
inline constexpr int error_capture_implicit = 906;
inline constexpr int capture_status_none = 0;
inline constexpr int capture_status_active = 1;
inline constexpr int capture_mode_relaxed = 2;
inline constexpr int attribute_l2_bytes = 38;
inline constexpr int attribute_capability_major = 75;
inline constexpr int attribute_capability_minor = 76;
inline constexpr int attribute_has_pools = 115;
inline constexpr int pool_release_threshold = 4;
inline constexpr int jit_error_log = 5;
inline constexpr int jit_error_log_bytes = 6;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned stream_without_blocking = 1;
inline constexpr unsigned user_object_without_wait = 1;
inline constexpr unsigned user_object_moved = 1;
inline constexpr unsigned host_memory_portable_and_mapped = 3;
inline constexpr std::uintptr_t legacy_stream_handle = 1;
inline constexpr std::uintptr_t per_thread_stream_handle = 2;

struct PoolProperties {
  int allocation_type = 1;  ///< pinned
  int handle_types = 0;
  int location_type = 1;  ///< a device
  int device = 0;
  void* security_attributes = nullptr;
  std::array<char, 64> reserved{};
};

/// X(exported name, parameters...). Each returns a status.
#define RIDGELINE_DRIVER_FUNCTIONS(X)                                                       \
  X(cuGetErrorString, int, const char**)                                                    \
  X(cuInit, unsigned)                                                                       \
  X(cuDeviceGetCount, int*)                                                                 \
  X(cuDeviceGet, int*, int)                                                                 \
  X(cuDeviceGetAttribute, int*, int, int)                                                   \
  X(cuDeviceTotalMem_v2, std::size_t*, int)                                                 \
  X(cuDevicePrimaryCtxRetain, CUctx_st**, int)                                              \
  X(cuCtxPushCurrent_v2, CUctx_st*)                                                         \
  X(cuCtxPopCurrent_v2, CUctx_st**)                                                         \
  X(cuCtxGetDevice, int*)                                                                   \
  X(cuThreadExchangeStreamCaptureMode, int*)                                                \
  X(cuStreamCreate, Stream*, unsigned)                                                      \
  X(cuStreamGetCaptureInfo_v2, Stream, int*, std::uint64_t*, CUgraph_st**,                  \
    CUgraphNode_st* const**, std::size_t*)                                                  \
  X(cuUserObjectCreate, CUuserObject_st**, void*, void (*)(void*), unsigned, unsigned)      \
  X(cuGraphRetainUserObject, CUgraph_st*, CUuserObject_st*, unsigned, unsigned)             \
  X(cuCtxSynchronize)                                                                       \
  X(cuMemHostAlloc, void**, std::size_t, unsigned)                                          \
  X(cuMemPoolCreate, Pool*, const PoolProperties*)                                          \
  X(cuMemPoolSetAttribute, Pool, int, void*)                                                \
  X(cuMemPoolTrimTo, Pool, std::size_t)                                                     \
  X(cuMemAllocFromPoolAsync, Address*, std::size_t, Pool, Stream)                           \
  X(cuMemFreeAsync, Address, Stream)                                                        \
  X(cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, Stream)                        \
  X(cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, Stream)                              \
  X(cuMemcpyDtoDAsync_v2, Address, Address, std::size_t, Stream)                            \
  X(cuMemsetD8Async, Address, unsigned char, std::size_t, Stream)                           \
  X(cuStreamIsCapturing, Stream, int*)                                                      \
  X(cuStreamSynchronize, Stream)                                                            \
  X(cuStreamWaitEvent, Stream, CUevent_st*, unsigned)                                       \
  X(cuEventCreate, CUevent_st**, unsigned)                                                  \
  X(cuEventDestroy_v2, CUevent_st*)                                                         \
  X(cuEventRecord, CUevent_st*, Stream)                                                     \
  X(cuEventSynchronize, CUevent_st*)                                                        \
  X(cuEventQuery, CUevent_st*)                                                              \
  X(cuEventElapsedTime, float*, CUevent_st*, CUevent_st*)                                   \
  X(cuModuleLoadDataEx, CUmod_st**, const void*, unsigned, int*, void**)                    \
  X(cuModuleGetFunction, CUfunc_st**, CUmod_st*, const char*)                               \
  X(cuModuleUnload, CUmod_st*)                                                              \
  X(cuLaunchKernel, CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)

/// Throws RuntimeError with the driver's own words.
[[noreturn]] void fail_driver_call(const char* name, int status);

template <class... Parameters>
struct DriverFunction {
  const char* name;
  int (*unchecked)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const {
    if (const int status = unchecked(arguments...); status != success) {
      fail_driver_call(name, status);
    }
  }
};

struct Driver {
#define RIDGELINE_MEMBER(name, ...) DriverFunction<__VA_ARGS__> name{#name};
  RIDGELINE_DRIVER_FUNCTIONS(RIDGELINE_MEMBER)
#undef RIDGELINE_MEMBER
};

/// Requires a device that has passed `check_usable`.
const Driver& driver();

/// Throws RuntimeError with the reason that tensors cannot be made on this GPU.
void check_usable(Device device);
bool is_usable(Device device);

/// From the integer by which libraries pass a stream around.
inline Stream to_stream(std::uintptr_t handle) { return std::bit_cast<Stream>(handle); }
inline Address to_address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace ridgeline::cuda
