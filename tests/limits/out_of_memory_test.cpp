// Whichever allocation inside a call fails, the caller gets our MemoryError, and can carry on.

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <new>

#include "ridgeline/ridgeline.h"

namespace {

/// This thread's allocation of that number fails, counting down to 0.
thread_local std::int64_t allocations_left = -1;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* const memory = allocations_left-- == 0 ? nullptr : std::malloc(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace ridgeline {
namespace {

/// Fails each allocation of `call` in turn. The first call compiles, since LLVM cannot unwind.
void expect_memory_errors(const std::function<void()>& call) {
  call();
  int errors = 0;
  for (std::int64_t failing = 0;; ++failing) {
    allocations_left = failing;
    try {
      call();
    } catch (const MemoryError&) {
      ++errors;
    } catch (const std::exception& error) {
      ADD_FAILURE() << "allocation " << failing << " gave " << error.what();
    }
    if (std::exchange(allocations_left, -1) >= 0) break;
  }
  EXPECT_GT(errors, 0);
}

Kernel normalise() {
  return fuse([](auto& x) { return softmax(cat({x, -x}, 1), 1); });
}

TEST(OutOfMemory, WhileTracingPlanningAndRunning) {
  const Tensor x = ones({300, 64});
  expect_memory_errors([&] { EXPECT_EQ(normalise()(x).size(1), 128); });
  expect_memory_errors([&] { normalise().run({x}); });
  expect_memory_errors([&] { normalise().explain({x}); });
}

TEST(OutOfMemory, WhileReadingTorchScript) {
  const CompileOptions options;
  expect_memory_errors([&] {
    compile("graph(%x : Float(8)):\n %y : Tensor = aten::neg(%x)\n return (%y)", options);
  });
}

TEST(OutOfMemory, InEagerCallsViewsAndFactories) {
  const std::array<std::int64_t, 8> sizes{2, 1, 2, 1, 2, 1, 2, 1};
  const Tensor x = ones(sizes);
  const std::vector<Tensor> many(20, x);
  expect_memory_errors([&] { cat(many); });
  expect_memory_errors([&] { chunk(x, 2); });
  expect_memory_errors([&] { NamedOperator("bitwise_left_shift"); });
  expect_memory_errors([&] { x.transpose(0, 1); });
  expect_memory_errors([&] { zeros(sizes); });
  expect_memory_errors([&] { rand(sizes); });
  expect_memory_errors([&] { from_blob(x.data(), sizes, x.dtype()); });
  expect_memory_errors([&] { to_string(x); });
}

}  // namespace
}  // namespace ridgeline
