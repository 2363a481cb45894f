// Kernels from `fuse`, and their caches under many sizes.

#include "backend/cpu/jit/compiler.h"
#include "core/recorder.h"
#include "runtime/dispatch.h"
#include "runtime/executable.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

Kernel product() {
  return fuse([](const auto& a, const auto& b) { return a * (a * b); });
}

TEST(Fuse, ParametersTakeTensorsOrNumbers) {
  const Kernel kernel = product();
  const Tensor x = tensor({1, 2, 3});
  EXPECT_HOLDS(kernel(x, x), int64, 1, 8, 27);
  EXPECT_HOLDS(kernel(x, 2), int64, 2, 8, 18);
  EXPECT_HOLDS(kernel(x, -1), int64, -1, -4, -9);
  EXPECT_HOLDS(kernel(0.5, x), float32, 0.25, 0.5, 0.75);
  EXPECT_ERROR(kernel(x), TypeError, "takes 2 arguments");
}

TEST(Fuse, APlanWritesAResultIntoTheMemoryThatItIsGiven) {
  const Kernel kernel = fuse([](const Tensor& x) { return std::tuple(x + 1, x * 2); });
  const Tensor x = tensor({1, 2, 3});
  const Tensor given = zeros({3}, DType::int64);
  const std::array arguments{Argument(x)};
  const KernelImpl& impl = KernelImpl::of(kernel);
  runtime::prepare(impl, arguments);
  std::array outputs{Tensor(), given};
  runtime::find_executable(impl, arguments)->run(impl.graph, arguments, nullptr, outputs.data());
  EXPECT_HOLDS(outputs[0], int64, 2, 3, 4);
  EXPECT_HOLDS(given, int64, 2, 4, 6);
}

TEST(Fuse, APlanKnowsItsScratchMemoryAndCanTakeItFromTheCaller) {
  const Kernel kernel = fuse([](const Tensor& x) { return cumsum(cumsum(cumsum(x, 0), 0), 0); });
  const Tensor x = ones({4}, DType::int64);
  const std::array arguments{Argument(x)};
  const KernelImpl& impl = KernelImpl::of(kernel);
  runtime::prepare(impl, arguments);
  runtime::Executable& plan = *runtime::find_executable(impl, arguments);
  EXPECT_EQ(plan.effects().scratch_bytes, 2 * 4 * 8);
  static std::int64_t given = 0;
  Tensor output = zeros({4}, DType::int64);
  plan.run(impl.graph, arguments, nullptr, &output, {}, [](const core::Blueprint& it) {
    given += it.bytes();
    return it.allocate();
  });
  EXPECT_EQ(std::exchange(given, 0), 2 * 4 * 8);
  EXPECT_HOLDS(output, int64, 1, 4, 10, 20);
}

TEST(Fuse, AStridedViewOfAResultStaysWithinIt) {
  const auto viewed_from = [](std::int64_t offset) {
    return fuse([=](const Tensor& x) {
      const Tensor doubled = x * 2;
      const std::array<std::int64_t, 1> sizes{2}, strides{-2};
      const std::array<Argument, 4> arguments{doubled, Ints(sizes), Ints(strides), offset};
      return core::active_recorder->record("numpy::strided", arguments) + 1;
    })(tensor({1, 2, 3, 4}));
  };
  EXPECT_HOLDS(viewed_from(3), int64, 9, 5);
  for (const std::int64_t offset : {1, 4})
    EXPECT_ERROR(viewed_from(offset), ValueError, "elements that the input lacks");
}

TEST(Fuse, ReturnsNothingOrSeveralTensors) {
  const Tensor x = tensor({1, 2});
  const Kernel doubles = fuse([](const Tensor& a) { a *= 2; });
  EXPECT_THAT(doubles.run({x}), testing::IsEmpty());
  EXPECT_ERROR(doubles(x), TypeError, "the graph has 0 outputs");
  const auto outputs = fuse([](auto& a) { return std::tuple(-a, a.slice(0, 1), a); }).run({x});
  ASSERT_EQ(outputs.size(), 3);
  x.add_(1);
  EXPECT_HOLDS(outputs[0], int64, -2, -4);
  EXPECT_HOLDS(outputs[1], int64, 5);
  EXPECT_HOLDS(outputs[2], int64, 3, 5);
}

TEST(Fuse, CapturedTensorsAreReadAndWrittenOnEachCall) {
  const Tensor total = tensor({10});
  const Kernel kernel = fuse([&](auto& x) { return total.add_(x) * 2; });
  EXPECT_HOLDS(kernel(1), int64, 22);
  total.fill_(0);
  EXPECT_HOLDS(kernel(3), int64, 6);
  EXPECT_HOLDS(total, int64, 3);
}

TEST(Fuse, TensorsMadeInsideAreNewInEachCall) {
  const Kernel kernel = fuse([](auto& x) {
    const Tensor sum = zeros({3});
    sum.slice(0, 1) += x;
    Tensor out = empty({0});
    return std::array{sum, arange(2.0).mul_(x), empty({2}).copy_(x), neg_out(out, x)};
  });
  const std::vector<Tensor> first = kernel.run({tensor({1.0, 2.0})});
  const std::vector<Tensor> second = kernel.run({tensor({5.0, 7.0})});
  EXPECT_HOLDS(second[0], float32, 0, 5, 7);
  EXPECT_HOLDS(second[1], float32, 0, 7);
  EXPECT_HOLDS(second[3], float32, -5, -7);
  EXPECT_HOLDS(first[2], float32, 1, 2);
}

TEST(Fuse, RoundsAfterEveryOperatorAndContractsNone) {
  const Tensor x = tensor({1 + 0x1p-12});
  EXPECT_HOLDS(fuse([](auto& a) { return a * a - 1; })(x), float32, 0x1p-11);
  EXPECT_HOLDS(fuse([](auto& a) { return a + 1 + 1; })(tensor({2048}, DType::float16)), float16,
               2048);
  EXPECT_HOLDS(fuse([](auto& a) { return (a + a) / 2; })(tensor({200}, DType::uint8)), float32, 72);
  EXPECT_HOLDS(fuse([](auto& a) { return a * 0 + (a - a); })(tensor({inf})), float32, not_a_number);
  const Kernel constants = fuse([](auto& a) { return a * add(0.1, 0.2); });
  EXPECT_HOLDS(constants(ones({1}, DType::float64)), float64, 0.1F + 0.2F);
}

TEST(Fuse, AnInvalidCallWritesNothing) {
  const Tensor x = tensor({1, 2});
  const Kernel kernel = fuse([](auto& a, auto& b) { return a.add_(1) * b; });
  EXPECT_ERROR(kernel(x, ones({3})), ValueError, "mul: shapes [2] and [3] do not broadcast");
  EXPECT_HOLDS(x, int64, 1, 2);
}

TEST(Fuse, RefusesWhatItCannotRecord) {
  const Kernel inner = product();
  Generator generator(0);
  Tensor kept;
  fuse([&](auto& x) { kept = x; });
  EXPECT_ERROR(fuse([](auto& x) { return x * x.size(0); }), RuntimeError, "placeholder");
  EXPECT_ERROR(fuse([&](auto& x) { return inner(x, x); }), RuntimeError, "inside fuse");
  EXPECT_ERROR(fuse([&](auto& x) { return x * rand({2}, DType::float32, {}, generator); }),
               RuntimeError, "rand: inside fuse");
  EXPECT_ERROR(fuse([&](auto& x) { return dropout(x, 0.5, true, generator); }), RuntimeError,
               "give the generator to the kernel's run()");
  EXPECT_ERROR(fuse([&](auto& x) { return x + kept; }), RuntimeError, "another fuse");
  EXPECT_ERROR(kept + 1, RuntimeError, "placeholder");
  EXPECT_HOLDS(tensor({1}) + 1, int64, 2);
}

TEST(KernelCache, AFewVariantsServeEverySizeAndNumber) {
  const Kernel kernel = fuse([](auto& x, auto& factor) { return x * factor - x; });
  const Tensor x = arange(5000.0);
  const std::int64_t before = cpu::code_cache_stats().compilations;
  // More sizes than a thread keeps plans for, and then the first ones again.
  for (std::int64_t turn = 0; turn < 5100; ++turn) {
    const std::int64_t last = turn % 5000;
    const Tensor result = kernel(x.slice(0, 0, last + 1), turn % 100);
    ASSERT_EQ(result.at({last}).to_int(), last * (turn % 100 - 1));
  }
  EXPECT_THAT(cpu::code_cache_stats().compilations - before, testing::Le(10));
}

}  // namespace
}  // namespace ridgeline::test
