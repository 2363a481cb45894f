// In a build with a sanitizer, a fault in the use of tensors does stop the program.

#include "core/sanitizers.h"

#include <thread>

#include "support/tensors.h"

namespace ridgeline::test {
namespace {

TEST(Sanitizer, SeesAReadOfAFreedTensor) {
  if (!core::checks_addresses) GTEST_SKIP() << "this build has no AddressSanitizer";
  const volatile float* const elements = ones({4}).data<float>();
  EXPECT_DEATH(std::exit(static_cast<int>(*elements)), "heap-use-after-free");
}

void fill_on_two_threads() {
  const Tensor x = empty({1});
  std::atomic<bool> written = false;
  const std::jthread other([&] {
    *x.data<float>() = 1;
    written.store(true, std::memory_order_relaxed);
  });
  while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
  *x.data<float>() = 2;
}

TEST(Sanitizer, SeesTwoThreadsWriteOneElement) {
  if (!core::checks_races) GTEST_SKIP() << "this build has no ThreadSanitizer";
  EXPECT_DEATH(fill_on_two_threads(), "data race");
}

}  // namespace
}  // namespace ridgeline::test
