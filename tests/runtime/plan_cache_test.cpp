// What plans hold, where they keep it, and when they let go of it.

#include "runtime/plan_cache.h"

#include <malloc.h>

#include <latch>
#include <thread>

#include "core/sanitizers.h"
#include "runtime/dispatch.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

using detail::KernelImpl;
using runtime::PlanCache;

/// Each plan of it has several passes for each layer.
Kernel deep_kernel(int layers) {
  return fuse([&](Tensor x) {
    for (int i = 0; i < layers; ++i) x = softmax(x * 2 + x, -1);
    return x;
  });
}

bool has_plan(const Kernel& kernel, const Tensor& x) {
  return runtime::find_executable(KernelImpl::of(kernel), std::array{Argument(x)}) != nullptr;
}

void plan(const Kernel& kernel, const Tensor& x) {
  runtime::prepare(KernelImpl::of(kernel), std::array{Argument(x)});
}

/// With a cache of its own.
void on_new_thread(const std::function<void()>& body) { std::thread(body).join(); }

TEST(PlanCache, DropsTheOldestPlansPastItsBytes) {
  const Tensor x = empty({2000, 16});
  const std::int64_t before = PlanCache::total_bytes();
  std::vector<Kernel> kernels;
  on_new_thread([&] {
    plan(kernels.emplace_back(deep_kernel(100)), x);
    const std::int64_t each = PlanCache::total_bytes() - before;
    const std::int64_t count = 3 * PlanCache::max_bytes / 2 / each;
    ASSERT_LT(count, 256) << "the sets would fill up first";
    while (std::ssize(kernels) < count) {
      plan(kernels.emplace_back(deep_kernel(100)), x);
      ASSERT_LE(PlanCache::total_bytes() - before, PlanCache::max_bytes + each);
    }
    EXPECT_FALSE(has_plan(kernels.front(), x));
    EXPECT_TRUE(has_plan(kernels[count / 2], x));
  });
  EXPECT_EQ(PlanCache::total_bytes(), before);
}

TEST(PlanCache, KeepsFewPlansForSizesThatPassAndAllForSizesThatRecur) {
  const Kernel kernel = deep_kernel(1);
  const auto misses_among = [&](std::int64_t first, std::int64_t count) {
    std::int64_t misses = 0;
    for (std::int64_t rows = first; rows < first + count; ++rows) {
      const Tensor x = empty({rows, 2});
      misses += has_plan(kernel, x) ? 0 : 1;
      kernel(x);
    }
    return misses;
  };
  on_new_thread([&] {
    EXPECT_EQ(misses_among(1, 200), 200);
    EXPECT_EQ(misses_among(1, 200), 200 - PlanCache::max_on_trial);
    EXPECT_EQ(misses_among(1, 200), 0);
    const std::int64_t held = PlanCache::total_bytes();
    EXPECT_EQ(misses_among(201, 3000), 3000);
    EXPECT_LT(PlanCache::total_bytes(), held + held / 10);
    EXPECT_EQ(misses_among(1, 200 - PlanCache::max_on_trial), 0);
  });
}

TEST(PlanCache, KeepsAllPlansForNumbersThatRecur) {
  const Kernel kernel = operator_kernel("narrow");
  const Tensor x = ones({100, 100});
  const auto misses = [&] {
    std::int64_t count = 0;
    for (std::int64_t rows = 0; rows < 100; ++rows) {
      const std::array arguments{Argument(x), Argument(0), Argument(0), Argument(rows)};
      count += runtime::find_executable(KernelImpl::of(kernel), arguments) == nullptr ? 1 : 0;
      kernel(x, 0, 0, rows);
    }
    return count;
  };
  on_new_thread([&] {
    EXPECT_EQ(misses(), 100);
    // A plan is made again until the cache has seen it recur.
    for (int round = 0; round < 3; ++round) misses();
    EXPECT_EQ(misses(), 0);
  });
}

// These plans share both their hashes, and for a few sizes the two lead to the same set.
TEST(PlanCache, TakesManyPlansThatDifferOnlyInHowTheirTensorsOverlap) {
  const Kernel kernel = fuse([](auto& to, auto& from, auto step) { to.copy_(from + step); });
  on_new_thread([&] {
    for (std::int64_t size = 100; size < 1500; ++size) {
      const Tensor x = zeros({size + 10});
      for (std::int64_t shift = 1; shift <= 10; ++shift)
        kernel.run({x.slice(0, shift, shift + size), x.slice(0, 0, size), 2});
      ASSERT_EQ(values(x.slice(0, 0, 11)), (std::vector<double>{0, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}));
    }
  });
}

TEST(PlanCache, KeepsOnePlanThatIsLargerThanItsBoundBesideTheOthers) {
  const Tensor many = empty({65'000, 2});
  const std::int64_t before = PlanCache::total_bytes();
  on_new_thread([&] {
    const Kernel small = deep_kernel(1);
    const Kernel large = fuse([](const Tensor& x) {
      Tensor result = x;
      for (int i = 0; i < 10'000; ++i) result = softmax(result, 0);
      return result;
    });
    plan(large, many);
    ASSERT_GT(PlanCache::total_bytes() - before, PlanCache::max_bytes);
    plan(small, many);
    EXPECT_TRUE(has_plan(large, many));
    EXPECT_TRUE(has_plan(small, many));
  });
}

TEST(PlanCache, PlansDieWithTheirKernelOnAThreadThatIsIdle) {
  const Tensor x = ones({4, 2});
  const Kernel survivor = deep_kernel(2);
  std::optional<Kernel> doomed = deep_kernel(3);
  std::int64_t without_doomed = 0;
  std::latch planned(1);
  std::latch dropped(1);
  const std::jthread other([&] {
    survivor(x);
    without_doomed = PlanCache::total_bytes();
    for (std::int64_t rows = 1; rows <= 4; ++rows) plan(*doomed, empty({rows, 2}));
    planned.count_down();
    dropped.wait();
    EXPECT_TRUE(has_plan(survivor, x));
    EXPECT_THAT(values(survivor(x)), testing::Each(0.5));
  });
  planned.wait();
  EXPECT_GT(PlanCache::total_bytes(), without_doomed);
  doomed.reset();
  EXPECT_EQ(PlanCache::total_bytes(), without_doomed);
  dropped.count_down();
}

TEST(PlanCache, PlansLeaveNoBlockInMallocsHeap) {
  if (core::checks_addresses || core::checks_races) GTEST_SKIP() << "malloc is the sanitizer's";
  // With bands, tiles, numbers, a check, a written argument that might alias, and a view.
  const Kernel kernel = fuse([](auto& x, auto& y, auto& count, auto& factor) {
    count.copy_(floor_divide(count, count + 1));
    return std::array{softmax(x * factor, -1), (x + y.t()).slice(0, 1)};
  });
  const auto plan_sizes = [&](const Kernel& planned) {
    for (std::int64_t turn = 0; turn < 1000; ++turn) {
      const std::int64_t rows = 1000 + turn % 500;  // Each recurs, so that its plan is kept.
      const std::array tensors{empty({rows, 64}), empty({64, rows}), empty({9}, DType::int32)};
      runtime::prepare(KernelImpl::of(planned),
                       std::array<Argument, 4>{tensors[0], tensors[1], tensors[2], 0.5});
    }
  };
  plan_sizes(planned_for(kernel, usual_caches()));  // This compiles the code.
  const Kernel twin = planned_for(kernel, usual_caches());
  const auto in_use = [] { return static_cast<std::int64_t>(mallinfo2().uordblks); };
  const std::int64_t before = in_use();
  plan_sizes(twin);
  // Less than the smallest block for each plan.
  EXPECT_LT(in_use() - before, 500 * 16);
}

}  // namespace
}  // namespace ridgeline::test
