// The code for each lesser x86 level gives the same bits as this processor's own.

#include "backend/cpu/jit/target.h"
#include "processors/digests.h"

namespace ridgeline::test {
namespace {

void check_level(std::string_view level, int vector_bytes) {
  const cpu::Target& host = cpu::host_target();
  if (!host.triple.starts_with("x86") || host.vector_bytes < vector_bytes) {
    GTEST_SKIP() << "this processor cannot run " << level;
  }
  expect_the_hosts_bits(fmt::format("RIDGELINE_CPU={}", level), vector_bytes,
                        "int8 float16 float32 float64");
}

TEST(SameBits, WithSse4) { check_level("x86-64-v2", 16); }
TEST(SameBits, WithAvx2) { check_level("x86-64-v3", 32); }
TEST(SameBits, WithAvx512) { check_level("x86-64-v4", 64); }

}  // namespace
}  // namespace ridgeline::test
