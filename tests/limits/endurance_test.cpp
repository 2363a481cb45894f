// Memory stays flat however long a process runs.

#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "backend/cpu/jit/compiler.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

/// Without what malloc could give back.
std::int64_t resident_kibibytes() {
  malloc_trim(0);
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) >> 10;
}

/// Runs `round` until the caches are full, and then eight times more.
void expect_flat(std::int64_t allowed_kibibytes, const std::function<void()>& round) {
  round();
  round();
  const std::int64_t before = resident_kibibytes();
  for (int i = 0; i < 8; ++i) round();
  const std::int64_t after = resident_kibibytes();
  std::cout << "resident KiB: " << before << ", then " << after << '\n';
  EXPECT_LT(after - before, allowed_kibibytes);
}

/// Each bit of `code`, below its highest, chooses an operator, so no two codes give one body.
template <class Value>
Value formula(int code, const Value& x) {
  Value result = x;
  for (; code > 1; code /= 2) result = code % 2 == 0 ? result + x : result * 2;
  return result;
}

Kernel kernel_for(int code) {
  return fuse([&](const Tensor& x) { return formula(code, x); });
}

void check_call(const Kernel& kernel, int code, const Tensor& input) {
  const Tensor result = kernel(input);
  ASSERT_EQ(result.data<float>()[result.numel() - 1], formula(code, 1.0F));
}

// These allowances are less than a leak of the smallest block in each call, graph or thread.

TEST(Endurance, AMillionCallsOverTenThousandShapesAndAThousandGraphs) {
  constexpr int first_code = 1024;
  std::vector<Kernel> kernels;
  kernels.reserve(1000);
  for (int i = 0; i < 1000; ++i) kernels.push_back(kernel_for(first_code + i));
  const Tensor memory = ones({100L * 163});
  Random random(0);
  expect_flat(2048, [&] {
    for (int call = 0; call < 100'000; ++call) {
      const std::int64_t rows = random.between(1, 100);
      const std::int64_t columns = random.between(64, 163);
      const auto i = static_cast<int>(random.between(0, 999));
      check_call(kernels[i], first_code + i,
                 memory.slice(0, 0, rows * columns).view({rows, columns}));
    }
  });
  EXPECT_GE(cpu::code_cache_stats().compilations, 1000);
}

TEST(Endurance, GraphsThatComeAndGo) {
  const Tensor input = ones({100});
  expect_flat(1024, [&] {
    for (int i = 0; i < 10'000; ++i) check_call(kernel_for(32 + i % 16), 32 + i % 16, input);
  });
}

TEST(Endurance, ThreadsThatComeAndGo) {
  const Kernel kernel = kernel_for(13);
  expect_flat(512, [&] {
    for (int i = 0; i < 5000; ++i) std::thread([&] { check_call(kernel, 13, ones({100})); }).join();
  });
}

// Here the allowance is a quarter of the page that each piece takes.
TEST(Endurance, CodeThatComesAndGoes) {
  cpu::set_code_cache_limit(16);
  const std::int64_t compiled = cpu::code_cache_stats().compilations;
  int code = 2048;
  expect_flat(8L * 200, [&] {
    // A thread lets go of its code when it ends.
    std::thread([&] {
      for (int i = 0; i < 200; ++i, ++code) check_call(kernel_for(code), code, ones({100}));
    }).join();
  });
  EXPECT_GE(cpu::code_cache_stats().compilations - compiled, 10 * 200);
  cpu::set_code_cache_limit(cpu::default_code_cache_limit);
}

}  // namespace
}  // namespace ridgeline::test
