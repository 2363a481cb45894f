// The printed forms of what the tests of the passes do not show.

#include "ir/print.h"

#include "support/engine.h"

namespace ridgeline::test {
namespace {

TEST(PrintedGraph, ShowsDeclarationsConstantsAndBranches) {
  const Kernel kernel = compile(R"(graph(%x : Float(*, 3), %flag : bool):
  %mode : str = prim::Constant[value="tanh"]()
  %y : Tensor = prim::If(%flag)
    block0():
      %a : Tensor = aten::gelu(%x, %mode)
      -> (%a)
    block1():
      %b : Tensor = aten::neg(%x, %x)
      -> (%b)
  return (%y))");
  EXPECT_EQ("\n" + ir::print(detail::KernelImpl::of(kernel).graph), R"(
%0 = input %x: float32[*, 3]
%1 = input %flag: a bool
%2 = if %1:
  %3 = gelu(%0, approximate="tanh")
  yield %3
else:
  %4 = neg(%0, out=%0)
  yield %4
return %2
)");
}

TEST(PrintedProgram, ShowsCountsDrawsAndChecks) {
  const Tensor x = ones({2, 3}, DType::int32);
  EXPECT_THAT(
      printed_after("lowering", fuse([](auto& a) { return fmod(a, a.slice(1, {}, {}, -1)); }), {x}),
      testing::HasSubstr(R"(
  v1: int32 = %0[3*i0 - i1 + 2]
  v2: int32 = v1, or if it is 0, fail in fmod
)"));
  EXPECT_THAT(printed_after("lowering", operator_kernel("tril"), {x}),
              testing::HasSubstr("v0: int64 = -i0 + i1\n"));
  EXPECT_THAT(printed_after("lowering", operator_kernel("dropout"), {ones({5})}),
              testing::HasSubstr(R"(
  v2: int64 = the generator's seed
  v3: uint16 = draws[i0] with seed v2
)"));
}

}  // namespace
}  // namespace ridgeline::test
