// What is fused, what is allocated, and how many pieces of code a graph can need.

#include <set>

#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

constexpr std::int64_t side = 512;
constexpr std::int64_t matrix_bytes = side * side * 4;

/// The most that `body` had allocated at once, in float32 matrices.
double peak_matrices(const std::function<void()>& body) {
  const std::int64_t before = memory_stats().allocated_bytes;
  reset_peak_memory();
  body();
  return static_cast<double>(memory_stats().peak_allocated_bytes - before) / matrix_bytes;
}

class Plans : public testing::Test {
 protected:
  template <class Function>
  std::size_t group_count(Function function) const {
    return schedule_of(fuse(function), {a_, b_}).program.statements.size();
  }

  Tensor a_ = ones({side, side});
  Tensor b_ = ones({side, side});
};

TEST_F(Plans, PointwiseChainsAndViewsMakeOneGroup) {
  EXPECT_EQ(group_count([](auto& a, auto& b) { return a * (a * b); }), 1);
  EXPECT_EQ(group_count([](auto& a, auto& b) { return dropout(a.to(DType::float16) + 1) * b; }), 1);
  EXPECT_EQ(group_count([](auto& a, auto& b) { return ((a * 2).t() + b).contiguous(); }), 1);
  EXPECT_EQ(group_count([](auto& a, auto& b) { return (a - b).slice(1, 1, {}, 2).select(0, 3); }),
            1);
  EXPECT_EQ(group_count([](auto& a, auto& b) { return std::array{a + b, a * b}; }), 1);
  EXPECT_EQ(group_count([](auto& a, auto& b) { a.mul_(0.9).add_(b, 0.1); }), 1);
}

TEST_F(Plans, ViewsAndUnusedValuesMakeNone) {
  EXPECT_EQ(group_count([](auto& a, auto& b) { return (void)(a * b), a.t().slice(0, 1); }), 0);
}

TEST_F(Plans, AnUnfusedKernelHasAGroupForEachOperator) {
  const Kernel kernel = runtime::unfused(fuse([](auto& a, auto& b) { return a * (a * b) + 1; }));
  EXPECT_EQ(schedule_of(kernel, {a_, b_}).program.statements.size(), 3);
  EXPECT_EQ(peak_matrices([&] { kernel(a_, b_); }), 2);
}

TEST(Vectors, AreNotNarrowedByAWideValueThatIsTheSameAlongARow) {
  const Kernel kernel = fuse([](Tensor x, Tensor scale) { return x * scale.to(DType::float32); });
  const auto lanes = [&](DType dtype) {
    const std::array tensors{rand({4, 256}), rand({4, 1}).to(dtype)};
    const std::vector<Argument> arguments(tensors.begin(), tensors.end());
    return cpu_plans(kernel, arguments).loops.back().nests.back().code.lanes;
  };
  EXPECT_EQ(lanes(DType::float64), lanes(DType::float32));
}

TEST(Stores, AreStreamedOnlyOnceAnOutputExceedsTheCache) {
  const auto streams = [](std::int64_t mebibytes) {
    const Kernel kernel = fuse([&](auto& x) { return x.repeat({mebibytes * 256, 1}); });
    return cpu_plans(planned_for(kernel, usual_caches()), {empty({1, 1024})}).loops[0].streams();
  };
  EXPECT_FALSE(streams(32));
  EXPECT_TRUE(streams(48));
}

TEST(ShortBodies, PrefetchOnlyFromMainMemory) {
  const Kernel kernel = fuse([](auto& x) { return ((x + 1) * x + 2) * x + 3; });
  const auto prefetches = [&](std::int64_t mebibytes) {
    const CpuPlans plans =
        cpu_plans(planned_for(kernel, usual_caches()), {empty({mebibytes << 18})});
    return plans.loops.front().nests.back().code.prefetch_bytes > 0;
  };
  EXPECT_FALSE(prefetches(8));
  EXPECT_TRUE(prefetches(64));
}

TEST(ColumnSums, PrefetchOnlyWhatTheHardwareDoesNotFollow) {
  const Kernel kernel = fuse([](auto& x) { return sum(x, 0); });
  const auto prefetches = [&](int followed_streams) {
    backend::Hardware hardware = usual_caches();
    hardware.followed_streams = followed_streams;
    const CpuPlans plans = cpu_plans(planned_for(kernel, hardware), {empty({1024, 3072})});
    return plans.loops.front().nests.back().code.prefetch_bytes > 0;
  };
  EXPECT_TRUE(prefetches(0));
  EXPECT_TRUE(prefetches(8));
  EXPECT_FALSE(prefetches(32));
}

TEST(ShortRows, OfEveryLengthMatchTheReferenceWhenTheyAreDrainedOrScattered) {
  const Kernel scale = fuse([](auto& x, auto& by) { return x * by; });
  const Kernel scatter = fuse(
      [](auto& x, auto& by) { return index_add(x, 0, (by.select(1, 0) > 0).to(DType::int64), x); });
  for (std::int64_t columns = 7; columns < 200; columns += 3) {
    const auto make = [&](Random& random) {
      const Tensor x = guarded_vector(70 * columns, DType::int32, random);
      const Tensor by = guarded_vector(70, DType::int32, random);
      return Inputs{{{x.view({70, columns}), x}, {by.view({70, 1}), by}}};
    };
    backend::Hardware hardware = tiny_caches(columns % 2 == 0 ? 32 : 64);
    hardware.processors = 3;
    for (const Kernel& kernel : {scale, scatter})
      ASSERT_TRUE(matches_reference(planned_for(kernel, hardware), columns, make)) << columns;
  }
}

TEST(LongRows, MatchTheReferenceWhenTheyAreOnlyCopied) {
  constexpr std::int64_t columns = 20011;
  const Kernel whole = fuse([](auto& x) { return x.clone(); });
  const Kernel join = fuse([](auto& x) { return cat({x.slice(1, 3), x.slice(1, 0, -5)}, 1); });
  const Kernel stepped = fuse([](auto& x) { return x.slice(1, 0, {}, 2).contiguous(); });
  const Kernel repeated = fuse([](auto& x) { return x.slice(1, 1, 2).repeat({2, columns}); });
  const Kernel shifted = fuse([](auto& x) { x.slice(1, 1).copy_(x.slice(1, 0, -1).clone()); });
  for (const DType dtype : all_dtypes) {
    const auto make = [&](Random& random) {
      const Tensor x = guarded_vector(3 * columns, dtype, random);
      return Inputs{{{x.view({3, columns}), x}}};
    };
    for (const Kernel& kernel : {whole, join, stepped, repeated, shifted})
      ASSERT_TRUE(matches_reference(planned_for(kernel, usual_caches()), 0, make)) << name(dtype);
  }
}

TEST(RowsWithGaps, MatchTheReferenceWhenTheyAreSteppedPrefetchedOrJoined) {
  const Kernel gate = fuse([](auto& x) { return x.slice(1, 0, 7) * x.slice(1, -7); });
  const Kernel taps = fuse([](auto& x) { return x.slice(1, 0, -2, 2) + x.slice(1, 1, -1, 2); });
  const Kernel join = fuse([](auto& x) { return cat({x.slice(1, 16), x.slice(1, 0, 16)}, 1); });
  for (std::int64_t columns = 16; columns <= 160; columns += columns < 40 ? 1 : 8) {
    const auto make = [&](Random& random) {
      const Tensor x = guarded_vector(90 * columns, DType::int32, random);
      return Inputs{{{x.view({90, columns}), x}}};
    };
    for (const int vector_bytes : {32, 64}) {
      for (const Kernel& kernel : {gate, taps, join}) {
        ASSERT_TRUE(matches_reference(planned_for(kernel, tiny_caches(vector_bytes)), 0, make))
            << columns;
      }
    }
  }
}

TEST(LargeGraphs, BecomeCodeInProportionToTheirSize) {
  const auto instructions = [](int steps, const auto& step) {
    const Kernel kernel = fuse([&](Tensor x, const Tensor& y) {
      for (int i = 0; i < steps; ++i) x = step(x, y);
      return x;
    });
    const std::array tensors{rand({100}), rand({100})};
    const std::vector<Argument> arguments(tensors.begin(), tensors.end());
    Tensor eager = tensors[0];
    for (int i = 0; i < steps; ++i) eager = step(eager, tensors[1]);
    EXPECT_EQ(values(kernel.run(arguments)[0]), values(eager));
    std::size_t count = 0;
    for (const ir::Statement& group : schedule_of(kernel, arguments).program.statements)
      count += group.body.size();
    return count;
  };
  EXPECT_LT(instructions(1000, [](const Tensor& x, const Tensor& y) { return x * y + y; }), 2200);
  const auto uses_twice = [](const Tensor& x, const Tensor& y) { return x * y - x; };
  EXPECT_LT(instructions(40, uses_twice), 90);
  // Each use through another view needs other elements, so it cannot share the first one's code.
  const auto uses_two_views = [](const Tensor& x, const Tensor&) {
    return x - x.view({10, 10}).t().reshape({100});
  };
  EXPECT_LT(instructions(40, uses_two_views), 2000);
}

TEST_F(Plans, OnlyOutputsAreAllocated) {
  const Tensor halves = ones({side, side}, DType::float16);
  const Kernel kernel = fuse([](auto& a, auto& b) { return dropout(a * (a * b.t())) + 1; });
  EXPECT_EQ(peak_matrices([&] { kernel(a_, halves); }), 1);
  EXPECT_EQ(peak_matrices([&] { a_ + halves.t(); }), 1);
  EXPECT_EQ(peak_matrices([&] { a_.t().repeat({2, 2}); }), 4);
  EXPECT_EQ(peak_matrices([&] { a_.copy_(halves.t()).add_(b_.t()).mul_(a_); }), 0);
  EXPECT_EQ(peak_matrices([&] { add_out(a_, halves, b_); }), 0);
  EXPECT_EQ(peak_matrices([&] { a_.slice(1, 0, {}, 2) += a_.slice(1, 1, {}, 2); }), 0);
  EXPECT_EQ(peak_matrices([&] { a_ += a_.t(); }), 1);
}

TEST_F(Plans, CodeVariantsDoNotGrowWithTheSizesSeen) {
  const Kernel kernel =
      planned_for(fuse([](auto& a, auto& b) { return a + b.t(); }), usual_caches());
  std::set<cpu::CodeSpec> variants;
  Random random(0);
  for (int i = 0; i < 3000; ++i) {
    const std::int64_t rows = random.between(1, 1 << random.between(2, 13));
    const std::int64_t columns = random.between(1, 1 << random.between(2, 13));
    // Planning reads no element, so the memory need not be there.
    const Tensor a = from_blob(a_.data(), {rows, columns}, DType::float32);
    const Tensor b = from_blob(b_.data(), {columns, rows}, DType::float32);
    for (const cpu::LoopPlan& loop : cpu_plans(kernel, {a, b}).loops) {
      for (const cpu::Nest& nest : loop.nests) variants.insert(nest.code);
    }
  }
  EXPECT_LE(variants.size(), 64);
}

}  // namespace
}  // namespace ridgeline::test
