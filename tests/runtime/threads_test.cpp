// The engine under several threads at once. ThreadSanitizer runs these too, each in a new process.

#include <latch>
#include <thread>

#include "backend/cpu/jit/compiler.h"
#include "frontend/torchscript/samples.h"
#include "ridgeline/memory.h"
#include "support/prepared.h"

namespace ridgeline::test {
namespace {

/// Starts `body(i)` on `count` new threads at the same moment, and waits for them.
void on_threads(int count, const std::function<void(int)>& body) {
  std::latch ready(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      ready.arrive_and_wait();
      body(i);
    });
  }
}

TEST(FirstUse, OfOneOperatorOnSeveralThreads) {
  on_threads(6, [](int) { EXPECT_HOLDS(sum(cos(rand({1 << 16}) * 0)), float32, 1 << 16); });
}

TEST(FirstUse, OfEveryFrontEndOnSeveralThreads) {
  on_threads(6, [](int i) {
    const Tensor x = tensor({1, 2}, all_dtypes[4 + i]);
    const Kernel kernel = i % 2 == 0 ? compile(branching_sample)
                                     : fuse([](auto& a, auto& b, auto&) { return -a * b; });
    EXPECT_THAT(values(kernel(x, 0.5, true)), testing::ElementsAre(-0.5, -1));
    EXPECT_THAT(kernel.explain({x, 0.5, true}, {.assembly = true}), testing::HasSubstr("ret"));
    EXPECT_THAT(values(x + x), testing::ElementsAre(2, 4));
  });
}

TEST(SharedTensors, AreViewedAndFreedOnAnyThread) {
  for (int turn = 0; turn < 50; ++turn) {
    std::vector<Tensor> handles(4, full({turn % 2 == 0 ? 10 : 100'000}, turn));
    on_threads(4, [&](int i) {
      const Tensor view = std::exchange(handles[i], {}).slice(0, i, i + 1);
      EXPECT_HOLDS(view + 1, int64, turn + 1);
    });
  }
}

TEST(PreparedCalls, RunOnSeveralThreadsAtOnceAndShareThePool) {
  const ThreadCount three(3);
  const Kernel kernel =
      planned_for(fuse([](auto x, auto y) { return softmax(x + y, -1); }), tiny_caches());
  const PreparedKernel prepared = prepare(kernel, {"float32[*,*,40]", "float32[*,40]"});
  // It says fewer threads than it runs, so they must take turns with the workspace.
  ridgeline_threads pool = thread_pool();
  pool.count = 2;
  on_threads(4, [&](int i) {
    for (const std::int64_t length : {1, 3, 200}) {
      EXPECT_TRUE(matches_jit(kernel, prepared, {randn({9 + i, length, 40}), randn({length, 40})},
                              {9 + i, length}, {}, &pool));
    }
  });
}

TEST(Settings, ChangeWhileOthersCompute) {
  const ThreadCount threads(2);
  const Tensor x = ones({1 << 18}, DType::int32);
  on_threads(3, [&](int i) {
    for (int turn = 0; turn < 100; ++turn) {
      if (i == 0) set_num_threads(1 + turn % 5);
      if (i == 1) release_memory_cache();
      ASSERT_TRUE(holds(sum(x * turn), DType::int64, {turn << 18}));
    }
  });
}

TEST(PoolThreads, ReportAZeroDivisorThatSeveralMeet) {
  const ThreadCount threads(4);
  const Kernel kernel =
      planned_for(fuse([](auto& a, auto& b) { return floor_divide(a, b); }), tiny_caches());
  const Tensor x = full({100'000}, 6);
  for (int turn = 0; turn < 20; ++turn) {
    EXPECT_ERROR(kernel(x, x * 0), RuntimeError, "division by zero");
    EXPECT_HOLDS(sum(kernel(x, x)), int64, 100'000);
  }
}

TEST(PoolThreads, FarMoreThanThereAreCoresGiveTheSameBits) {
  const Kernel kernel = planned_for(
      fuse([](auto& x) { return std::array{softmax(dropout(x.t()), -1), sum(x), x + x.t()}; }),
      tiny_caches());
  const Tensor x = rand({600, 600});
  const auto run_on = [&](int count) {
    const ThreadCount threads(count);
    Generator generator(1);
    return kernel.run({x}, generator);
  };
  const std::vector<Tensor> expected = run_on(1);
  EXPECT_TRUE(same_outcome(run_on(64), {}, expected, {}));
  EXPECT_TRUE(same_outcome(run_on(1024), {}, expected, {}));
}

TEST(KernelThreads, CompileAndCallOneKernelAtOnce) {
  const ThreadCount threads(3);
  const Kernel kernel =
      planned_for(fuse([](auto& a, auto& b) { return a * (a * b); }), tiny_caches());
  on_threads(6, [&](int i) {
    const DType dtype = all_dtypes[3 + i / 2];
    for (std::int64_t size = 1; size < 20'000; size += size / 4 + 1) {
      const Tensor result = kernel(full({size}, i, dtype), size % 7);
      ASSERT_TRUE(same_elements(result, full({size}, size % 7 * i * i, dtype)));
    }
  });
}

TEST(KernelThreads, KernelsDieOnOneThreadWhileOthersThatCalledThemGoOn) {
  constexpr int count = 600;  // Enough to share their slots in a cache.
  const Tensor x = tensor({1, 2});
  std::vector<Kernel> made;
  made.reserve(count);
  for (int k = 0; k < count; ++k) made.push_back(fuse([&](auto& a) { return a + k; }));
  // Whichever thread is the last to call a kernel destroys it.
  std::vector<std::vector<Kernel>> copies(4, made);
  made.clear();
  on_threads(4, [&](int i) {
    for (int k = count; k-- > 0; copies[i].pop_back()) {
      ASSERT_TRUE(holds(copies[i].back()(x) + x, DType::int64, {k + 2, k + 4}));
    }
  });
}

TEST(KernelThreads, ShareAGeneratorWithoutSharingDraws) {
  constexpr std::int64_t calls = 50;
  const Kernel kernel = fuse([](auto& x) { return dropout(x); });
  Generator generator(5);
  std::vector<std::vector<double>> masks(4 * calls);
  on_threads(4, [&](int i) {
    for (int k = 0; k < calls; ++k) {
      masks[i * calls + k] = values(kernel.run({ones({64})}, generator)[0]);
    }
  });
  const Tensor whole = dropout(ones({4 * calls, 64}), 0.5, true, 5);
  std::vector<std::vector<double>> expected(masks.size());
  for (int k = 0; k < 4 * calls; ++k) expected[k] = values(whole.select(0, k));
  std::ranges::sort(masks);
  std::ranges::sort(expected);
  EXPECT_EQ(masks, expected);
}

TEST(KernelThreads, CodeIsUnloadedOnlyWhenNoThreadHasIt) {
  const Kernel kernel = fuse([](auto& a, auto& b) { return -(a * b) - b - b; });
  const auto check = [&](DType dtype) {
    EXPECT_TRUE(same_elements(kernel(full({99}, 3, dtype), 4), full({99}, -20, dtype)));
  };
  cpu::set_code_cache_limit(0);
  const cpu::CodeCacheStats before = cpu::code_cache_stats();
  std::atomic<bool> done = false;
  on_threads(2, [&](int i) {
    while (i == 0 && !done) check(DType::float32);
    // A thread lets go of its code when it ends.
    for (int turn = 0; i == 1 && turn < 12; ++turn) {
      on_threads(1, [&](int) { check(all_dtypes[2 + turn % 3]); });
    }
    done = true;
  });
  cpu::set_code_cache_limit(0);
  EXPECT_GE(cpu::code_cache_stats().compilations - before.compilations, 12);
  EXPECT_EQ(cpu::code_cache_stats().loaded, before.loaded);
  cpu::set_code_cache_limit(cpu::default_code_cache_limit);
}

}  // namespace
}  // namespace ridgeline::test
