// Our declarations of the driver against cuda.h. If this compiles, they agree.

// The first version of cuEventElapsedTime, which all drivers have, is declared only this way.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <cstddef>
#include <type_traits>

#include "core/gpu/driver.h"

namespace ridgeline::cuda {
namespace {

/// cuda.h's type as we spell it. We have int for each enum.
template <class T>
struct Ours {
  using Type = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;
};
template <>
struct Ours<void> {
  using Type = void;
};
template <>
struct Ours<CUjit_option*> : std::enable_if<sizeof(CUjit_option) == sizeof(int)> {
  using Type = int*;
};
template <>
struct Ours<CUstreamCaptureStatus*> : std::enable_if<sizeof(CUstreamCaptureStatus) == sizeof(int)> {
  using Type = int*;
};
template <>
struct Ours<CUstreamCaptureMode*> : std::enable_if<sizeof(CUstreamCaptureMode) == sizeof(int)> {
  using Type = int*;
};
template <>
struct Ours<const CUmemPoolProps*> {
  using Type = const PoolProperties*;
};
template <class Result, class... Parameters>
struct Ours<Result (*)(Parameters...)> {
  using Type = Ours<Result>::Type (*)(typename Ours<Parameters>::Type...);
};

#define RIDGELINE_CHECK(name, ...) \
  static_assert(std::is_same_v<Ours<decltype(&::name)>::Type, decltype(Driver::name.unchecked)>);
RIDGELINE_DRIVER_FUNCTIONS(RIDGELINE_CHECK)

static_assert(std::is_same_v<Stream, CUstream> && std::is_same_v<Address, CUdeviceptr>);
static_assert(success == CUDA_SUCCESS);
static_assert(error_out_of_memory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(error_not_ready == CUDA_ERROR_NOT_READY);
static_assert(error_capture_implicit == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
static_assert(capture_status_none == CU_STREAM_CAPTURE_STATUS_NONE);
static_assert(capture_status_active == CU_STREAM_CAPTURE_STATUS_ACTIVE);
static_assert(capture_mode_relaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(stream_without_blocking == CU_STREAM_NON_BLOCKING);
static_assert(user_object_without_wait == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
static_assert(user_object_moved == CU_GRAPH_USER_OBJECT_MOVE);
static_assert(attribute_l2_bytes == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
static_assert(attribute_has_pools == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
static_assert(attribute_capability_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(attribute_capability_minor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(pool_release_threshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
static_assert(jit_error_log == CU_JIT_ERROR_LOG_BUFFER);
static_assert(jit_error_log_bytes == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
static_assert(event_without_timing == CU_EVENT_DISABLE_TIMING);
static_assert(host_memory_portable_and_mapped ==
              (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));

static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps));
static_assert(offsetof(PoolProperties, allocation_type) == offsetof(CUmemPoolProps, allocType));
static_assert(offsetof(PoolProperties, handle_types) == offsetof(CUmemPoolProps, handleTypes));
static_assert(offsetof(PoolProperties, location_type) == offsetof(CUmemPoolProps, location.type));
static_assert(offsetof(PoolProperties, device) == offsetof(CUmemPoolProps, location.id));
static_assert(PoolProperties().allocation_type == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(PoolProperties().handle_types == CU_MEM_HANDLE_TYPE_NONE);
static_assert(PoolProperties().location_type == CU_MEM_LOCATION_TYPE_DEVICE);

}  // namespace
}  // namespace ridgeline::cuda
