// Prepared calls in a process whose allocations and locks are counted.

#include <thread>

#include "ridgeline/memory.h"
#include "support/confinement.h"
#include "support/counting.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

TEST(Confined, TheCountsSeeWhatAnOrdinaryCallDoes) {
  const long allocations = allocation_count();
  const long locks = lock_count();
  EXPECT_HOLDS(sum(ones({513, 7})), float32, 513 * 7);
  EXPECT_GT(allocation_count(), allocations);
  EXPECT_GT(lock_count(), locks);
}

/// Between them they have a band with a scratch, intermediate values, staging, prefetch queues,
/// ranges, numbers and outer rows.
TEST(Confined, PreparedCallsNeitherAllocateNorLockNorCompile) {
  const ThreadCount two(2);
  const auto prepare_small = [](auto function, const std::vector<std::string>& inputs) {
    return prepare(planned_for(fuse(function), tiny_caches()), inputs);
  };
  const std::array kernels = {
      prepare_small([](auto x, auto p) { return dropout(softmax(x, -1), p, true, 1); },
                    {"float32[*,90..96]", "float"}),
      prepare_small([](auto x, auto p) { return x.transpose(1, 2) * p; },
                    {"float32[*,90..96,40]", "float"}),
      prepare_small([](auto x, auto p) { return x.transpose(1, 2) * p; },
                    {"float32[*,3,*,8]", "float"}),
      prepare_small([](auto x, auto p) { return x - mean(x, 0) * p; },
                    {"float32[1..600,90..96]", "float"})};
  const Tensor x = randn({600, 96, 40});
  const Tensor out = empty(x.sizes());
  std::vector<std::byte> workspace(1 << 20);

  // The filter ends with its thread.
  std::thread([&] {
    const ridgeline_threads pool = thread_pool();
    forbid_executable_memory();
    reset_peak_memory();
    const auto before = std::pair(allocation_count(), lock_count());
    int failures = 0;
    for (const PreparedKernel& kernel : kernels) {
      for (std::int64_t rows = 1; rows <= 600; rows += 1 + rows / 16) {
        const ridgeline_status status = kernel({{x.data(), out.data()},
                                                {rows, 90 + rows % 7},
                                                {0.25},
                                                workspace,
                                                rows % 2 == 0 ? &pool : nullptr});
        failures += status == RIDGELINE_OK ? 0 : 1;
      }
      failures +=
          kernel({{x.data(), out.data()}, {-1, 90}, {0.25}, workspace}) == RIDGELINE_BAD_SIZE ? 0
                                                                                              : 1;
    }
    const auto after = std::pair(allocation_count(), lock_count());
    EXPECT_EQ(after, before);
    EXPECT_EQ(memory_stats().peak_allocated_bytes, memory_stats().allocated_bytes);
    EXPECT_EQ(failures, 0);
  }).join();
}

}  // namespace
}  // namespace ridgeline::test
