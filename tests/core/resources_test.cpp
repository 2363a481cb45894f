// The allocator and the thread pool.

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "ridgeline/memory.h"
#include "ridgeline/threads.h"
#include "support/tensors.h"

namespace ridgeline::test {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

Tensor bytes(std::int64_t count) { return empty({count}, DType::uint8); }

class Allocator : public testing::Test {
 protected:
  Allocator() { release_memory_cache(); }
  ~Allocator() override { set_memory_cache_limit(before_.cache_limit_bytes); }

  std::int64_t allocated() const {
    return memory_stats().allocated_bytes - before_.allocated_bytes;
  }

  MemoryStats before_ = memory_stats();
};

TEST_F(Allocator, ReusesABlockOnceItsLastViewIsGone) {
  Tensor view = bytes(4 * mebibyte).slice(0, 0, 1);
  void* const address = view.data();
  EXPECT_EQ(allocated(), 4 * mebibyte);
  view = Tensor();
  EXPECT_EQ(allocated(), 0);
  EXPECT_EQ(memory_stats().cached_bytes, 4 * mebibyte);
  EXPECT_EQ(bytes(4 * mebibyte - 100).data(), address);
  release_memory_cache();
  EXPECT_EQ(memory_stats().cached_bytes, 0);
}

TEST_F(Allocator, GivesAlignedBlocksAndKeepsItsCacheWithinTheBound) {
  set_memory_cache_limit(3 * mebibyte);
  for (std::int64_t count = 1; count < 8 * mebibyte; count += count / 5 + 1) {
    const Tensor block = ones({count}, DType::uint8);
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(block.data()) % 64, 0);
    ASSERT_LE(allocated(), count + count / 8 + 1024);
    ASSERT_LE(memory_stats().cached_bytes, 3 * mebibyte);
  }
  EXPECT_GT(memory_stats().cached_bytes, 0);
  set_memory_cache_limit(0);
  EXPECT_EQ(memory_stats().cached_bytes, 0);
  EXPECT_ERROR(set_memory_cache_limit(-1), ValueError, "negative");
}

TEST_F(Allocator, SizesThatKeepChangingLeaveFewBlocksBehind) {
  constexpr std::int64_t largest = 64 * mebibyte;
  Tensor kept;
  for (std::int64_t count = mebibyte / 16; count <= largest; count += count / 50) {
    kept = bytes(count);
    ASSERT_LE(memory_stats().cached_bytes, count + count / 8);
  }
  kept = {};
  Random random(0);
  for (int i = 0; i < 1000; ++i) bytes(random.between(1, largest));
  // A block in each class would take twelve times the largest.
  EXPECT_LE(memory_stats().cached_bytes, 5 * largest);
  EXPECT_EQ(allocated(), 0);
}

TEST_F(Allocator, ACycleOfSizesSoonNeedsNoNewBlock) {
  const auto cycle = [] {
    int misses = 0;
    std::array<Tensor, 3> live;
    Random random(1);
    for (int i = 0; i < 60; ++i) {
      Tensor& slot = live[random.between(0, 2)];
      const std::int64_t cached = memory_stats().cached_bytes;
      Tensor next = bytes(random.between(mebibyte, 8 * mebibyte));
      if (cached - memory_stats().cached_bytes < next.numel()) ++misses;
      slot = std::move(next);
    }
    return misses;
  };
  EXPECT_GT(cycle(), 0);
  for (int i = 0; i < 3; ++i) cycle();
  EXPECT_EQ(cycle(), 0);
}

TEST_F(Allocator, AnImpossibleRequestIsAMemoryError) {
  EXPECT_ERROR(empty({1LL << 55}), MemoryError, "empty: cannot allocate 144115188075855872 bytes");
  EXPECT_EQ(allocated(), 0);
  EXPECT_HOLDS(ones({mebibyte}).slice(0, -1), float32, 1);
}

TEST_F(Allocator, ReleasesItsCacheBeforeItFails) {
  const auto allocate_with_little_room = [] {
    set_memory_cache_limit(256 * mebibyte);
    bytes(128 * mebibyte);
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t room = pages * sysconf(_SC_PAGESIZE) + 32 * mebibyte;
    const rlimit limit{room, room};
    const bool was_cached = setrlimit(RLIMIT_AS, &limit) == 0 && memory_stats().cached_bytes > 0;
    const Tensor block = bytes(96 * mebibyte);
    _exit(was_cached && memory_stats().cached_bytes == 0 ? 0 : 1);
  };
  EXPECT_EXIT(allocate_with_little_room(), testing::ExitedWithCode(0), "");
}

TEST_F(Allocator, TensorsOutliveTheThreadThatMadeThem) {
  std::vector<Tensor> tensors;
  std::thread([&] { tensors = {full({3}, 7), full({mebibyte}, 8)}; }).join();
  EXPECT_HOLDS(tensors[0], int64, 7, 7, 7);
  std::thread([&] { tensors.clear(); }).join();
  EXPECT_EQ(allocated(), 0);
}

bool covers_once(std::int64_t count, std::int64_t grain) {
  std::vector<std::atomic<int>> visits(count);
  parallel_for(count, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) visits.at(i) += begin % grain == 0 ? 1 : 2;
  });
  return std::ranges::all_of(visits, [](const std::atomic<int>& seen) { return seen == 1; });
}

/// Runs `body` on two threads at once, or never returns.
void on_two_threads(const std::function<void()>& body) {
  std::atomic<int> arrived = 0;
  parallel_for(2, 1, [&](std::int64_t, std::int64_t) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    body();
  });
}

TEST(Pool, CoversEachIndexOnceFromMultiplesOfTheGrain) {
  for (const int threads : {1, 2, 5, 2}) {
    const ThreadCount scope(threads);
    for (const std::int64_t count : {0, 1, 7, 64, 1001, 20'000}) {
      for (const std::int64_t grain : {1, 7, 5000}) EXPECT_TRUE(covers_once(count, grain));
    }
  }
  EXPECT_ERROR(covers_once(1, 0), ValueError, "the grain is 0");
  EXPECT_ERROR(set_num_threads(0), ValueError, "0 is not from 1 to 1024");
}

TEST(Pool, RethrowsAWorkersExceptionAndWorksAfterwards) {
  const ThreadCount scope(2);
  const std::thread::id caller = std::this_thread::get_id();
  const auto fail_in_worker = [&] {
    if (std::this_thread::get_id() != caller) throw IndexError("from a worker");
  };
  EXPECT_ERROR(on_two_threads(fail_in_worker), IndexError, "from a worker");
  EXPECT_TRUE(covers_once(1000, 1));
}

TEST(Pool, ServesNestedAndConcurrentCalls) {
  const ThreadCount scope(3);
  const auto many_calls = [] {
    for (int i = 0; i < 200; ++i) ASSERT_TRUE(covers_once(100, 3));
  };
  on_two_threads(many_calls);
  const std::jthread other(many_calls);
  many_calls();
}

TEST(Pool, WorksInAChildForkedWhileItIsBusy) {
  const ThreadCount scope(2);
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) ones({mebibyte});
  });
  const auto child = [] {
    alarm(20);
    on_two_threads([] { bytes(mebibyte); });
    _exit(covers_once(1000, 1) ? 0 : 1);
  };
  for (int i = 0; i < 10; ++i) EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace ridgeline::test
