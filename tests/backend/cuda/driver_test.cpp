// The calls that we make of the driver, as the simulated one records them.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "backend/cuda/driver_calls.h"
#include "backend/cuda/jit/compiler.h"
#include "core/gpu/blocks.h"
#include "core/gpu/context.h"
#include "ridgeline/lab/clock.h"
#include "runtime/dispatch.h"
#include "runtime/executable.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::test {
namespace {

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
  // Dropping a tensor must not wait, which would break any capture that we cannot see.
  cuda::lend(x_ + x_, stream_number(16));
  EXPECT_THAT(calls(), AllOf(Contains("cuStreamWaitEvent@16"), Not(Contains("cuCtxSynchronize")),
                             Not(Contains(testing::HasSubstr("Free")))));
  const Tensor next = empty({4}, DType::int8, gpu);
  EXPECT_THAT(calls(),
              ElementsAre("cuCtxSynchronize", "cuMemFreeAsync", "cuMemAllocFromPoolAsync"));
}

TEST_F(DriverCalls, MemoryLentToOurOwnStreamLastsThroughWorkAfterTheScope) {
  Tensor lent = x_ + x_;
  const Tensor copy = zeros({1000}, DType::int32, gpu);
  {
    const cuda::StreamScope scope(gpu, stream_number(16));
    cuda::lend(lent, stream_number(16));
  }
  const InContext theirs;
  cuMemcpyDtoDAsync(cuda::to_address(copy.data()), cuda::to_address(lent.data()), 4000,
                    stream_number(16));
  lent = {};
  const Tensor next = empty({4}, DType::int8, gpu);
  cuda::synchronize();
  EXPECT_EQ(copy.at({7}).to_int(), 14);
}

TEST_F(DriverCalls, TheLegacyHandleIsTheDefaultStreamAndThePerThreadOneIsRefused) {
  const cuda::StreamScope legacy(gpu, CU_STREAM_LEGACY);
  EXPECT_EQ(cuda::current_stream(), nullptr);
  EXPECT_ERROR(cuda::StreamScope(gpu, CU_STREAM_PER_THREAD), ValueError, "per-thread");
}

TEST_F(DriverCalls, ATensorMayOutliveItsStreamAndTheHandleMayComeBack) {
  const InContext theirs;
  const auto on_new_stream = [](const auto& work) {
    CUstream stream = nullptr;
    cuStreamCreate(&stream, 0);
    {
      const cuda::StreamScope scope(gpu, stream);
      work();
    }
    cuStreamDestroy(stream);
    return stream;
  };
  Tensor kept;
  Tensor dropped;
  const CUstream first = on_new_stream([&] { kept = x_ + x_; });
  EXPECT_EQ(on_new_stream([&] { dropped = kept.mul_(3) + 1; }), first);
  dropped = {};
  EXPECT_EQ(kept.at({5}).to_int(), 30);
}

TEST_F(DriverCalls, AStreamThatNoTensorRemembersCostsNoEvent) {
  const Tensor untracked = from_blob(x_.data(), {1000}, DType::int32, {.device = gpu});
  {
    const cuda::StreamScope scope(gpu, stream_number(16));
    static_cast<void>(untracked + untracked);
  }
  EXPECT_THAT(calls(),
              ElementsAre("cuMemAllocFromPoolAsync@16", "cuLaunchKernel@16", "cuMemFreeAsync@16"));
  cuda::synchronize();
}

TEST_F(DriverCalls, AnotherLibrarysMemoryIsGivenBackOnlyWhenOurWorkOnItHasEnded) {
  int released = 0;
  const auto lent = [&] {
    return from_blob(x_.data(), {1000}, DType::int32,
                     {.device = gpu, .release = [&] { ++released; }});
  };
  lent();
  EXPECT_EQ(released, 1);
  Tensor result;
  {
    const cuda::StreamScope scope(gpu, stream_number(16));
    result = lent().slice(0, 1) + 1;
  }
  EXPECT_EQ(released, 1);
  EXPECT_THAT(calls(), Each(Not(testing::HasSubstr("Synchronize"))));
  cuda::synchronize();
  EXPECT_EQ(released, 2);
  EXPECT_EQ(result.at({3}).to_int(), 5);
}

/// Calls a kernel as the Python package does for PyTorch's tensors.
std::vector<Tensor> call_with(const Kernel& kernel, const Tensor& x, const runtime::GpuCall& call) {
  const detail::KernelImpl& impl = detail::KernelImpl::of(kernel);
  const std::array<Argument, 1> arguments{x};
  runtime::prepare(impl, arguments);
  runtime::Executable& plan = *runtime::find_executable(impl, arguments);
  std::vector<Tensor> outputs(plan.output_count());
  calls();
  plan.run(impl.graph, arguments, nullptr, outputs.data(), call);
  return outputs;
}

TEST_F(DriverCalls, ResultsMayComeFromTheCallersAllocator) {
  const Kernel kernel = fuse([](auto x) {
    const Tensor doubled = x + x;
    return std::vector{doubled, doubled.slice(0, 10), x.slice(0, 5)};
  });
  const std::array theirs{empty({1000}, DType::int32, gpu)};
  const std::vector<Tensor> outputs = call_with(kernel, x_, {.results = theirs});
  EXPECT_THAT(calls(), ElementsAre("cuLaunchKernel"));
  EXPECT_EQ(outputs[0].data(), theirs[0].data());
  EXPECT_EQ(outputs[1].data(), theirs[0].slice(0, 10).data());
  EXPECT_EQ(theirs[0].at({999}).to_int(), 1998);
}

TEST_F(DriverCalls, ABadIndexFailsAnAssertionForACallerThatWaitsByItself) {
  const Kernel shifted = fuse([](auto x) { return index_select(x, 0, x + 1); });
  call_with(shifted, x_, {});
  EXPECT_ERROR(cuda::synchronize(), IndexError, "index 1000 is out of range");
  call_with(shifted, x_, {.asserts = true});
  const InContext context;
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ASSERT);
  call_with(fuse([](auto x) { return index_select(x, 0, x); }), x_, {.asserts = true});
  EXPECT_EQ(cuCtxSynchronize(), CUDA_SUCCESS);
}

TEST_F(DriverCalls, FewOfAnotherLibrarysArraysWaitAtOnce) {
  int alive = 0;
  for (int i = 0; i < 60; ++i) {
    ++alive;
    from_blob(x_.data(), {1000}, DType::int32, {.device = gpu, .release = [&] { --alive; }}).neg_();
    EXPECT_LE(alive, 16);
  }
  cuda::synchronize();
  EXPECT_EQ(alive, 0);
}

TEST_F(DriverCalls, ThePeersCacheIsReleasedBeforeAnAllocationFails) {
  static constexpr cuda::Peer peer{[](Device) { return cuda::Stream{}; },
                                   [] { fail_next("cuMemAllocFromPoolAsync", CUDA_SUCCESS, 0); }};
  cuda::peer = &peer;
  fail_next("cuMemAllocFromPoolAsync", CUDA_ERROR_OUT_OF_MEMORY, 100);
  EXPECT_NO_THROW(empty({4}, DType::int8, gpu));
  cuda::peer = nullptr;
}

TEST_F(DriverCalls, PlainCudaIsTheDeviceThatTheThreadChose) {
  EXPECT_EQ(parse_device("cuda"), gpu);
  const InContext theirs(1);
  EXPECT_EQ(name(parse_device("cuda")), "cuda:1");
  const cuda::StreamScope scope(cuda::current_device(), stream_number(16));
  EXPECT_EQ(cuda::current_stream(), stream_number(16));
  EXPECT_EQ(cuda::current_stream(gpu), nullptr);
  std::thread([] { EXPECT_EQ(parse_device("cuda"), gpu); }).join();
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
