// The calls that we make of the driver, as the simulated one records them.

#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "backend/cuda/gpu.h"
#include "backend/cuda/jit/compiler.h"
#include "backend/cuda/simulator/simulator.h"
#include "core/gpu/blocks.h"
#include "core/gpu/context.h"
#include "ridgeline/lab/clock.h"

namespace ridgeline::test {
namespace {

using simulator::fail_next;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;

cuda::Stream stream_number(std::uintptr_t number) {
  return reinterpret_cast<cuda::Stream>(number);  // NOLINT(performance-no-int-to-ptr)
}

/// Since the last time, without the pushes, the pops and the questions about capture. One on a
/// stream ends in "@" and its number.
std::vector<std::string> calls() {
  std::vector<std::string> names;
  for (const auto& [name, stream] : simulator::take_calls()) {
    if (name.starts_with("cuCtxP") || name == "cuStreamIsCapturing") continue;
    names.push_back(stream == 0 ? name : name + "@" + std::to_string(stream));
  }
  return names;
}

class DriverCalls : public testing::Test {
 protected:
  void SetUp() override {
    before_ = settled();
    x_ = arange(1000, DType::int32, gpu);
    static_cast<void>(x_ + x_);
    cuda::synchronize();
    calls();
  }

  /// No test may leave memory, an event or a pushed context behind.
  void TearDown() override {
    x_ = {};
    simulator::Held after = settled();
    after.modules = before_.modules;
    EXPECT_EQ(after, before_);
  }

  static simulator::Held settled() {
    cuda::synchronize();
    cuda::synchronize({DeviceType::cuda, 1});
    return simulator::held();
  }

  Tensor x_;

 private:
  simulator::Held before_{};
};

TEST_F(DriverCalls, AWarmOperatorAllocatesAndLaunchesAndNeverWaits) {
  static_cast<void>(x_ + x_);
  EXPECT_THAT(calls(), ElementsAre("cuMemAllocFromPoolAsync", "cuLaunchKernel", "cuMemFreeAsync"));
  x_.add_(x_);
  calls();
  x_.add_(x_);
  EXPECT_THAT(calls(), ElementsAre("cuLaunchKernel"));
}

TEST_F(DriverCalls, ViewsAndEmptyTensorsNeedNone) {
  static_cast<void>(x_.view({10, 100}).t().slice(0, 2));
  static_cast<void>(empty({0, 3}, DType::float32, gpu) * 2);
  EXPECT_THAT(calls(), ElementsAre());
}

TEST_F(DriverCalls, ADenseCopyBetweenDevicesIsOneTransfer) {
  const Tensor host = x_.view({10, 100}).t().to(Device{});
  EXPECT_THAT(calls(), ElementsAre("cuMemcpyDtoHAsync_v2", "cuStreamSynchronize"));
  x_.view({10, 100}).t().copy_(host);
  EXPECT_THAT(calls(), ElementsAre("cuMemcpyHtoDAsync_v2", "cuStreamSynchronize"));
}

TEST_F(DriverCalls, AZeroDimOperandFromTheHostDoesNotStallTheStream) {
  static_cast<void>(x_ * full({}, 3));
  EXPECT_THAT(calls(), Not(Contains("cuStreamSynchronize")));
}

TEST_F(DriverCalls, ThePrimaryContextIsRetainedOnceAndTheCallersComesBack) {
  CUcontext theirs = nullptr;
  cuDevicePrimaryCtxRetain(&theirs, 1);
  cuCtxPushCurrent(theirs);
  calls();
  EXPECT_EQ((x_ + x_).at({7}).to_int(), 14);
  std::thread([&] { EXPECT_EQ((x_ + x_).at({8}).to_int(), 16); }).join();
  EXPECT_THAT(calls(), Not(Contains("cuDevicePrimaryCtxRetain")));
  CUcontext popped = nullptr;
  cuCtxPopCurrent(&popped);
  EXPECT_EQ(popped, theirs);
}

TEST_F(DriverCalls, WorkGoesToTheCurrentStreamAfterOneWaitForItsInputs) {
  const cuda::StreamScope scope(gpu, stream_number(16));
  static_cast<void>(x_ + x_);
  EXPECT_THAT(calls(), ElementsAre("cuMemAllocFromPoolAsync@16", "cuEventCreate", "cuEventRecord",
                                   "cuStreamWaitEvent@16", "cuEventDestroy_v2", "cuLaunchKernel@16",
                                   "cuMemFreeAsync@16"));
  static_cast<void>(x_ + x_);
  EXPECT_THAT(calls(), Not(Contains("cuEventRecord")));
}

TEST_F(DriverCalls, StreamsNeedNoHelpFromTheUser) {
  Tensor source = x_ * 2;
  Tensor first;
  Tensor second;
  {
    const cuda::StreamScope scope(gpu, stream_number(16));
    first = source + 1;
    {
      const cuda::StreamScope inner(gpu, stream_number(32));
      second = source.add_(5) * 1;
      source = {};
    }
    EXPECT_EQ(cuda::current_stream(), stream_number(16));
  }
  EXPECT_EQ(cuda::current_stream(), nullptr);
  EXPECT_EQ(second.at({10}).to_int(), 25);
  EXPECT_EQ(first.at({10}).to_int(), 21);
}

// As when another thread takes up a tensor between this one's wait for it and its launch.
TEST_F(DriverCalls, MemoryIsFreedOnlyAfterEveryStreamThatUsedIt) {
  Tensor source = x_ * 2;
  const Tensor untracked = from_blob(source.data(), {1000}, DType::int32, {.device = gpu});
  const cuda::StreamScope reading(gpu, stream_number(16));
  cuda::use(cuda::Context(gpu), source);
  {
    const cuda::StreamScope other(gpu, stream_number(32));
    cuda::use(cuda::Context(gpu), source);
  }
  const Tensor result = untracked + 1;
  source = {};
  {
    const cuda::StreamScope other(gpu, stream_number(32));
    cuda::Context(gpu).finish();
  }
  EXPECT_EQ(result.at({10}).to_int(), 21);
}

TEST_F(DriverCalls, MemoryLentToAnUnknownStreamIsFreedOnlyAfterAllWork) {
  cuda::lend(x_ + x_, nullptr);
  EXPECT_THAT(calls(), Not(Contains("cuCtxSynchronize")));
  cuda::lend(x_ + x_, stream_number(16));
  EXPECT_THAT(calls(),
              testing::AllOf(Contains("cuStreamWaitEvent@16"), Contains("cuCtxSynchronize")));
}

TEST_F(DriverCalls, TheLegacyHandleIsTheDefaultStreamAndThePerThreadOneIsRefused) {
  const cuda::StreamScope legacy(gpu, CU_STREAM_LEGACY);
  EXPECT_EQ(cuda::current_stream(), nullptr);
  EXPECT_ERROR(cuda::StreamScope(gpu, CU_STREAM_PER_THREAD), ValueError, "per-thread");
}

/// Captures a stream while it lives. The simulator fails the test on any call that disturbs that.
class Capture {
 public:
  explicit Capture(cuda::Stream stream) : stream_(stream) {
    cuDevicePrimaryCtxRetain(&context_, gpu.index);
    cuCtxPushCurrent(context_);
    cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
    calls();
  }
  ~Capture() {
    CUgraph graph = nullptr;
    cuStreamEndCapture(stream_, &graph);
    cuCtxPopCurrent(&context_);
  }

 private:
  cuda::Stream stream_;
  CUcontext context_ = nullptr;
};

constexpr const char* capture_refusal = "captured into a CUDA graph";

TEST_F(DriverCalls, EveryKindOfWorkIsRefusedDuringACapture) {
  const Kernel kernel = fuse([](auto& x) { return x.mul_(3) - 1; });
  // The stream itself, and the legacy one, which would wait for it.
  for (const cuda::Stream stream : {stream_number(16), cuda::Stream()}) {
    const cuda::StreamScope scope(gpu, stream);
    x_.add_(x_ * 0);
    const Capture capture(stream_number(16));
    EXPECT_ERROR(x_ + x_, RuntimeError, capture_refusal);
    EXPECT_ERROR(x_.add_(x_), RuntimeError, capture_refusal);
    EXPECT_ERROR(kernel(x_), RuntimeError, capture_refusal);
    EXPECT_ERROR(zeros({4}, DType::int8, gpu), RuntimeError, capture_refusal);
    EXPECT_ERROR(x_.copy_(ones({1000}, DType::int32)), RuntimeError, capture_refusal);
    EXPECT_ERROR(x_.at({0}), RuntimeError, capture_refusal);
    EXPECT_ERROR(cuda::synchronize(), RuntimeError, capture_refusal);
    EXPECT_THAT(calls(), ElementsAre());
  }
  EXPECT_EQ(kernel(x_).at({7}).to_int(), 20);
}

TEST_F(DriverCalls, OtherStreamsWorkDuringACaptureButAreNotDrawnIntoIt) {
  const cuda::StreamScope first(gpu, stream_number(16));
  const Tensor on_captured = x_ * 2;
  const cuda::StreamScope second(gpu, stream_number(32));
  const Tensor apart = arange(9, DType::int32, gpu);
  const Capture capture(stream_number(16));
  EXPECT_EQ((apart + apart).at({4}).to_int(), 8);
  EXPECT_ERROR(on_captured + on_captured, RuntimeError, capture_refusal);
  EXPECT_ERROR(cuda::lend(apart, stream_number(16)), RuntimeError, capture_refusal);
}

// The fixture checks that the memory is freed in the end.
TEST_F(DriverCalls, MemoryDroppedDuringACaptureIsFreedAfterIt) {
  const cuda::StreamScope scope(gpu, stream_number(16));
  Tensor dropped = x_ + x_;
  {
    const Capture capture(stream_number(16));
    dropped = {};
    EXPECT_THAT(calls(), ElementsAre());
  }
  calls();
  const Tensor next = empty({4}, DType::int8, gpu);
  EXPECT_THAT(calls(), ElementsAre("cuMemFreeAsync@16", "cuMemAllocFromPoolAsync@16"));
}

TEST(FirstUseOfAGpu, IsRefusedDuringACapture) {
  const auto start_while_capturing = [] {
    const cuda::StreamScope scope(gpu, stream_number(16));
    {
      const Capture capture(stream_number(16));
      EXPECT_ERROR(ones({1}, DType::int8, gpu), RuntimeError, capture_refusal);
    }
    EXPECT_HOLDS(ones({1}, DType::int8, gpu).to(Device{}), int8, 1);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, with no GPU started.
  EXPECT_EXIT(start_while_capturing(), testing::ExitedWithCode(0), "");
}

TEST_F(DriverCalls, EachGpuHasItsOwnMemoryAndKernels) {
  const Device second{DeviceType::cuda, 1};
  const Tensor there = x_.to(second);
  EXPECT_EQ((there + there).device(), second);
  EXPECT_EQ((there + there).at({9}).to_int(), 18);
  EXPECT_ERROR(there + x_, RuntimeError,
               "add: the tensors must be on one device, but are on cuda:1");
}

TEST_F(DriverCalls, AnUnsuitableOrAbsentGpuIsNamed) {
  EXPECT_EQ(cuda::device_count(), 4);
  EXPECT_FALSE(is_available({DeviceType::cuda, 2}));
  EXPECT_ERROR(x_.to(Device{DeviceType::cuda, 2}), RuntimeError, "compute capability 7.5");
  EXPECT_ERROR(x_.to(Device{DeviceType::cuda, 3}), RuntimeError, "no memory pools");
  EXPECT_ERROR(x_.to(Device{DeviceType::cuda, 4}), RuntimeError, "the number of GPUs is 4");
}

TEST_F(DriverCalls, AFailedAllocationTrimsThePoolAndTriesAgain) {
  fail_next("cuMemAllocFromPoolAsync", CUDA_ERROR_OUT_OF_MEMORY);
  const Tensor made = empty({4}, DType::int8, gpu);
  EXPECT_THAT(calls(), ElementsAre("cuMemAllocFromPoolAsync", "cuCtxSynchronize", "cuMemPoolTrimTo",
                                   "cuMemAllocFromPoolAsync"));
  EXPECT_ERROR(empty({simulator::memory_bytes}, DType::int32, gpu), MemoryError, "bytes on cuda:0");
  calls();
  release_memory_cache();
  EXPECT_THAT(calls(), Contains("cuMemPoolTrimTo"));
}

TEST_F(DriverCalls, EachFailureNamesItsCallAndTheNextCallWorks) {
  std::int64_t exponent = 2;
  for (const char* const name :
       {"cuModuleLoadDataEx", "cuModuleGetFunction", "cuLaunchKernel", "cuMemAllocFromPoolAsync",
        "cuMemcpyDtoHAsync_v2", "cuCtxPushCurrent_v2"}) {
    const Kernel never_compiled = fuse([count = ++exponent](const Tensor& x) {
      Tensor power = x;
      for (std::int64_t i = 1; i < count; ++i) power = power * x;
      return power;
    });
    fail_next(name, CUDA_ERROR_UNKNOWN);
    EXPECT_ERROR(never_compiled(x_).at({2}), RuntimeError, name + std::string(" failed"));
    EXPECT_EQ(never_compiled(x_).at({2}).to_int(), 1 << exponent);
  }
}

TEST_F(DriverCalls, KernelsAreUnloadedPastTheLimitOnceTheirLaunchesEnd) {
  Tensor result;
  std::thread([&] { result = bitwise_xor(x_, bitwise_left_shift(x_, 1)); }).join();
  const std::int64_t loaded = simulator::held().modules;
  cuda::set_code_cache_limit(0);
  cuda::set_code_cache_limit(cuda::default_code_cache_limit);
  EXPECT_LE(simulator::held().modules, loaded - 2);
  EXPECT_EQ(result.at({1}).to_int(), 3);
}

TEST_F(DriverCalls, AForkedChildIsToldAndKeepsOffTheDriver) {
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_ERROR(x_ + x_, RuntimeError, "before this process was forked");
    x_ = {};
    EXPECT_THAT(calls(), ElementsAre());
    EXPECT_HOLDS(ones({1}) * 2, float32, 2);
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(GpuClock, FillsL2AndThenTimesOnlyTheWork) {
  const Tensor x = zeros({100}, DType::int32, gpu);
  lab::Clock& clock = lab::gpu_clock(gpu);
  const auto fills_before = [&](const std::function<void()>& work) {
    calls();
    clock.start();
    const std::vector<std::string> before = calls();
    EXPECT_EQ(before.back(), "cuEventRecord");
    work();
    // The simulator's launch takes 2 microseconds.
    EXPECT_NEAR(clock.stop(), 2e-6, 1e-9);
    return std::ranges::count(before, "cuMemsetD8Async");
  };
  const auto launch = [&] { x.neg_(); };
  const auto let_the_gpu_catch_up = [&] {
    cuda::synchronize();
    launch();
  };
  EXPECT_EQ(fills_before(launch), 1);
  EXPECT_EQ(fills_before(let_the_gpu_catch_up), 1);
  EXPECT_EQ(fills_before(launch), 2);
}

}  // namespace
}  // namespace ridgeline::test
