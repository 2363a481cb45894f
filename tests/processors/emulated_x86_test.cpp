// The whole engine on emulated x86 processors, which it must recognise, and which stop at an
// instruction that they lack.

#include "processors/digests.h"

namespace ridgeline::test {
namespace {

constexpr std::string_view dtypes =
    "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64";

TEST(EmulatedX86, NehalemHasTheHostsBits) {
  expect_the_hosts_bits("qemu-x86_64 -cpu Nehalem", 16, dtypes);
}

TEST(EmulatedX86, HaswellHasTheHostsBits) {
  expect_the_hosts_bits("qemu-x86_64 -cpu Haswell,check=off", 32, dtypes);
}

}  // namespace
}  // namespace ridgeline::test
