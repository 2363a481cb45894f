// The engine when memory runs out, and while the process exits.

#include <cstdlib>
#include <thread>

#include "ridgeline/memory.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

TEST(ImpossibleAllocation, InAnOperatorLeavesTheEngineUsable) {
  const Tensor x = ones({1});
  const Tensor huge = x.expand({1LL << 50});
  for (int turn = 0; turn < 2; ++turn) {  // The second finds the plans cached.
    EXPECT_ERROR(huge + 1, MemoryError, "cannot allocate");
    EXPECT_ERROR(x.repeat({1LL << 50}), MemoryError, "cannot allocate");
    EXPECT_ERROR(dropout(huge), MemoryError, "cannot allocate");
    EXPECT_HOLDS(x.repeat({2}) + 1, float32, 2, 2);
  }
}

TEST(ImpossibleAllocation, InAKernelFreesItsEarlierResults) {
  const Kernel kernel = fuse([](auto& a, auto& b) { return std::array{a + 1, b + 1, a * 3}; });
  const Tensor x = ones({1 << 16});
  const std::int64_t before = memory_stats().allocated_bytes;
  EXPECT_ERROR(kernel.run({x, ones({1}).expand({1LL << 50})}), MemoryError, "cannot allocate");
  EXPECT_EQ(memory_stats().allocated_bytes, before);
  EXPECT_HOLDS(kernel.run({x, ones({1})}).at(1), float32, 2);
}

/// Compiles and computes in its destructor, and ends the process with 1 if the result is wrong.
class LateUser {
 public:
  ~LateUser() {
    if (!tensor_.defined()) return;
    if (sum(tensor_ * 3 - 1).item().to_int() != 2 * tensor_.numel()) std::_Exit(1);
    std::fputs("late ", stderr);
  }
  void keep(std::int64_t count) { tensor_ = ones({count}) * 1; }

 private:
  Tensor tensor_;
};

[[noreturn]] void exit_with_live_tensors() {
  // Made before anything of the engine's, and so destroyed after it.
  static LateUser in_static;
  static thread_local LateUser in_thread;
  set_num_threads(3);
  in_static.keep(1 << 20);
  in_thread.keep(5);
  std::thread([] {
    // Each chain is longer than the last, and so is compiled.
    for (std::int64_t length = 1;; ++length) {
      fuse([&](Tensor x) {
        for (std::int64_t i = 0; i < length; ++i) x = x * 3;
        return x;
      })(ones({1 << 18}));
    }
  }).detach();
  std::exit(0);
}

TEST(Exit, DestructorsAndOtherThreadsMayStillCompute) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_live_tensors(), testing::ExitedWithCode(0), "late late");
}

}  // namespace
}  // namespace ridgeline::test
