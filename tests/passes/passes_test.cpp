// Each pass on a small program, before and after, in the printed form.

#include <ranges>
#include <sstream>

#include "support/engine.h"

namespace ridgeline::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(MergeAliases, ReachesOverlappingTensorsThroughOneBuffer) {
  const Kernel kernel = fuse([](auto& to, auto& from) { to.copy_(from); });
  const Tensor x = zeros({9});
  const Tensor tail = x.slice(0, 1);
  const Tensor head = x.slice(0, 0, 8);
  EXPECT_EQ(printed_after("lowering", kernel, {tail, head}), R"(
loop 1, for i0 < 8:  # copy_
  v0: float32 = %1[i0]
  tmp2[i0] = v0
loop 2, for i0 < 8:  # copy_
  v0: float32 = tmp2[i0]
  %0[i0] = v0
)");
  const std::string merged = R"(
loop 1, for i0 < 8:  # copy_
  v0: float32 = %0[i0 - 1]
  tmp2[i0] = v0
loop 2, for i0 < 8:  # copy_
  v0: float32 = tmp2[i0]
  %0[i0] = v0
)";
  EXPECT_EQ(printed_after("merging aliases", kernel, {tail, head}), merged);
  // So fusion keeps the temporary, which it removes between tensors that are apart.
  EXPECT_EQ(printed_after("fusion", kernel, {tail, head}), merged);
  EXPECT_EQ(printed_after("fusion", kernel, {tail, zeros({8})}), R"(
loop 1, for i0 < 8:  # copy_
  v0: float32 = %1[i0]
  %0[i0] = v0
)");
}

TEST(SplitAtJoins, CutsAReaderWhereItsInputWasJoined) {
  const Kernel kernel = fuse([](auto& a, auto& b) { return -cat({a, b}); });
  const Tensor a = zeros({16});
  const Tensor b = zeros({24});
  const std::string writers = R"(
loop 1, for i0 < 16:  # cat
  v0: float32 = %0[i0]
  tmp2[i0] = v0
loop 2, for i0 < 24:  # cat
  v0: float32 = %1[i0]
  tmp2[i0 + 16] = v0)";
  EXPECT_EQ(printed_after("merging aliases", kernel, {a, b}), writers + R"(
loop 3, for i0 < 40:  # neg
  v0: float32 = tmp2[i0]
  v1: float32 = negate(v0)
  out0[i0] = v1
return out0: float32[40], strides [1]
)");
  EXPECT_EQ(printed_after("splitting at joins", kernel, {a, b}), writers + R"(
loop 3, for i0 < 16:  # neg
  v0: float32 = tmp2[i0]
  v1: float32 = negate(v0)
  out0[i0] = v1
loop 4, for i0 < 24:  # neg
  v0: float32 = tmp2[i0 + 16]
  v1: float32 = negate(v0)
  out0[i0 + 16] = v1
return out0: float32[40], strides [1]
)");
}

TEST(Fusion, InlinesThroughAViewSharesALoadAndDropsWhatIsUnused) {
  const Kernel kernel = fuse([](auto& a) {
    abs(a);
    return (a * a).t() + a;
  });
  const Tensor a = zeros({4, 4});
  EXPECT_EQ(printed_after("splitting at joins", kernel, {a}), R"(
loop 1, for i0 < 4, i1 < 4:  # abs
  v0: float32 = %0[4*i0 + i1]
  v1: float32 = abs(v0)
  tmp1[4*i0 + i1] = v1
loop 2, for i0 < 4, i1 < 4:  # mul
  v0: float32 = %0[4*i0 + i1]
  v1: float32 = %0[4*i0 + i1]
  v2: float32 = multiply(v0, v1)
  tmp2[4*i0 + i1] = v2
loop 3, for i0 < 4, i1 < 4:  # add
  v0: float32 = tmp2[i0 + 4*i1]
  v1: float32 = %0[4*i0 + i1]
  v2: float32 = add(v0, v1)
  out0[i0 + 4*i1] = v2
return out0: float32[4, 4], strides [1, 4]
)");
  EXPECT_EQ(printed_after("fusion", kernel, {a}), R"(
loop 1, for i0 < 4, i1 < 4:  # mul, add
  v0: float32 = %0[4*i0 + i1]
  v1: float32 = multiply(v0, v0)
  v2: float32 = %0[i0 + 4*i1]
  v3: float32 = add(v1, v2)
  out0[4*i0 + i1] = v3
return out0: float32[4, 4], strides [1, 4]
)");
}

TEST(Fusion, SaysWhyItSplits) {
  const auto reasons = [](const Kernel& kernel, const std::vector<Argument>& arguments) {
    const passes::Split split = schedule_of(kernel, arguments).splits.at(0);
    return std::string(split.why_stored) + "; " + std::string(split.why_own_loop);
  };
  const Tensor x = zeros({512, 32});
  EXPECT_EQ(reasons(fuse([](auto& a) { return a - amax(a, 1, true); }), {x}),
            "it is a reduction; it is a reduction");
  EXPECT_EQ(reasons(fuse([](auto& a, auto& b) { return a * sin(b); }), {x, zeros({32})}),
            "a broadcast would repeat its work; the next loop has another size");
  EXPECT_EQ(reasons(fuse([](auto& a) { return std::pair(-a, abs(a.slice(0, 1))); }), {x}),
            "its buffer is needed in memory; the next loop has another size");
  EXPECT_THAT(reasons(fuse([](auto& a) { a += a.t(); }), {zeros({8, 8})}),
              HasSubstr("its input is overwritten before it is read"));
  const Kernel chain = fuse([](Tensor a) {
    for (int i = 0; i < 40; ++i) a = tanh(a);
    return a;
  });
  EXPECT_EQ(reasons(chain, {x}), "the loop after it is full; the loop after it is full");
}

TEST(Fusion, KeepsALargeTransposeApartFromWorkThatSharesNoInput) {
  const auto loops = [](const Kernel& kernel, const Tensor& a, const Tensor& b) {
    return schedule_of(kernel, {a, b}).program.statements.size();
  };
  const Kernel unrelated = fuse([](auto& a, auto& b) { return std::pair(-a, b.contiguous()); });
  const Kernel related = fuse([](auto& a, auto& b) { return std::pair(-a, a + b); });
  const Kernel negated = fuse([](auto& a, auto& b) { return std::pair(-a, -b); });
  EXPECT_EQ(loops(unrelated, zeros({512, 512}), zeros({512, 512}).t()), 2);
  EXPECT_EQ(loops(unrelated, zeros({64, 64}), zeros({64, 64}).t()), 1);
  EXPECT_EQ(loops(related, zeros({512, 512}), zeros({512, 512}).t()), 1);
  EXPECT_EQ(loops(negated, zeros({512, 512}), zeros({512, 512})), 1);
}

TEST(FuseRows, MovesAnUnrelatedSmallLoopOutOfTheWay) {
  const Kernel kernel = planned_for(fuse([](auto& a, auto& b) {
                                      const Tensor peak = amax(a, 1, true);
                                      const Tensor other = -b;
                                      return std::pair(a - peak, other);
                                    }),
                                    usual_caches());
  const Tensor a = zeros({1000, 64});
  const Tensor b = zeros({7});
  const auto loop_headers = [&](std::string_view pass) {
    std::istringstream lines(printed_after(pass, kernel, {a, b}));
    std::string headers;
    for (std::string line; std::getline(lines, line);)
      headers += line.starts_with("loop") ? "\n" + line : "";
    return headers;
  };
  EXPECT_EQ(loop_headers("fusion"), R"(
loop 1, for i0 < 1000, i1 < 64 reduced in 16 partials:  # amax
loop 2, for i0 < 7:  # neg
loop 3, for i0 < 1000, i1 < 64:  # amax, sub)");
  EXPECT_EQ(loop_headers("planning"), R"(
loop 1, for i0 < 7:  # neg
loop 2, for i0 < 1000, i1 < 64 reduced in 16 partials:  # amax
loop 3, for i0 < 1000, i1 < 64:  # amax, sub)");
  const runtime::Schedule schedule = schedule_of(kernel, {a, b});
  ASSERT_EQ(schedule.launches.size(), 2);
  EXPECT_EQ(schedule.launches[0]->why_it_ends, "they have no independent rows in common");
  EXPECT_EQ(schedule.launches[1]->statements.size(), 2);
}

TEST(ElideCopies, LeavesOnlyTheWritesOfAChainOfUpdates) {
  const Kernel kernel =
      fuse([](auto& x, auto& i, auto& v) { x.copy_(index_add(index_copy(x, 0, i, v), 0, i, v)); });
  const std::string fused =
      printed_after("fusion", kernel, {zeros({1000}), zeros({2}, DType::int64), zeros({2})});
  EXPECT_THAT(fused, Not(HasSubstr("i0 < 1000")));
  EXPECT_THAT(fused, HasSubstr("%0[0 + 1*(v0 < 1000)] = sum of it and v1"));
}

TEST(Fusion, ComputesAProducerOnlyWhereItIsGathered) {
  const Kernel kernel =
      fuse([](auto& x, auto& scale, auto& i) { return -index_select(x * scale, 0, i); });
  EXPECT_EQ(
      printed_after("fusion", kernel, {zeros({1000, 8}), zeros({8}), zeros({2}, DType::int64)}), R"(
loop 1, for i0 < 2, i1 < 8:  # mul, index_select, neg
  v0: int64 = %2[i0]
  v1: int64 = number 2, now 0
  v2: int64 = number 3, now 1000
  v3: int64 = v0 as an index from v1 to below v2, or fail in index_select
  v4: float32 = %0[i1 + 8*(v3 < 1000)]
  v5: float32 = %1[i1]
  v6: float32 = multiply(v4, v5)
  v7: float32 = negate(v6)
  out0[8*i0 + i1] = v7
return out0: float32[2, 8], strides [8, 1]
)");
}

/// How many loops of the fused program have `text` in their printed form.
std::ptrdiff_t loops_with(std::string_view text, const Kernel& kernel,
                          const std::vector<Argument>& arguments) {
  const std::string fused = printed_after("fusion", kernel, arguments);
  return std::ranges::count_if(std::views::split(fused, std::string_view("\nloop ")),
                               [&](auto loop) { return !std::ranges::search(loop, text).empty(); });
}

TEST(ShareReductions, SumsOnceForAMeanAndAVariance) {
  const Kernel variance_alone = fuse([](auto& x) { return var(x, 0); });
  const Kernel both = fuse([](auto& x) { return mean(x, 0) / var(x, 0); });
  // The longer columns are summed in chunks, by several loops.
  for (const std::int64_t rows : {10, 2519}) {
    const Tensor x = zeros({rows, 800}, DType::float64);
    EXPECT_EQ(loops_with("sum of", both, {x}), loops_with("sum of", variance_alone, {x}));
  }
}

TEST(ShareReductions, ReducesAgainWhatHasChangedOrDiffers) {
  const Tensor x = arange(4).to(DType::float32).reshape({2, 2});
  const Kernel after_write = fuse([](auto& a) {
    const auto before = sum(a);
    a.select(0, 1).fill_(10);
    return sum(a) - before;
  });
  EXPECT_HOLDS(after_write(x.clone()), float32, 15);
  const Kernel other_view = fuse([](auto& a) { return sum(a, 0) - sum(a, 1); });
  EXPECT_HOLDS(other_view(x), float32, 1, -1);
  const Kernel other_kind = fuse([](auto& a) { return amax(a, 0) - amin(a, 0); });
  EXPECT_HOLDS(other_kind(x), float32, 2, 2);
}

TEST(Fusion, StoresOnlyTheLastOfSeveralUpdatesInSegments) {
  const Kernel kernel = fuse([](auto& total, auto& x) {
    const auto shifted = roll(x, {1, 1}, {0, 1});
    for (int i = 0; i < 4; ++i) total.copy_(total * x + shifted);
  });
  EXPECT_EQ(loops_with("i0 < 39, i1 < 39", kernel, {zeros({40, 40}), zeros({40, 40})}), 1);
}

TEST(SplitAtJoins, LeavesWholeWhatReadsAStoredJoinForAReduction) {
  const Kernel kernel = fuse([](auto& a, auto& b) {
    const auto joined = cat({a, b});
    return sum(joined) + sum(abs(joined));
  });
  EXPECT_EQ(loops_with("abs(", kernel, {zeros({16}), zeros({24})}), 1);
}

TEST(SplitAtJoins, LeavesWholeWhatReadsAJoinThatIsReturned) {
  const Kernel kernel = fuse([](auto& a, auto& b) {
    const auto joined = cat({a, b});
    return std::tuple(joined, abs(joined));
  });
  EXPECT_EQ(loops_with("abs(", kernel, {zeros({16}), zeros({24})}), 1);
}

TEST(SplitAtJoins, LeavesAWindowsInteriorWithoutItsPadding) {
  const Kernel kernel = fuse([](auto& x) { return avg_pool1d(x, 2, 1, 1); });
  const std::string fused = printed_after("fusion", kernel, {zeros({1, 100})});
  EXPECT_THAT(fused, Not(HasSubstr("tmp")));
  EXPECT_THAT(fused, HasSubstr(R"(for i0 < 99:  # avg_pool1d
  v0: float32 = %0[i0 + 1]
  v1: float32 = %0[i0]
  v2: float32 = add(v1, v0))"));
}

}  // namespace
}  // namespace ridgeline::test
