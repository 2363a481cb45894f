// Permuted operands, through each kind of plan that the CPU has for them.

#include "support/engine.h"

namespace ridgeline::test {
namespace {

constexpr std::array by_size = {DType::uint8, DType::bfloat16, DType::float32, DType::int64};

/// A dense tensor of these sizes, with its dimensions in that order in memory.
Viewed stored_in(const Sizes& order, const Sizes& sizes, DType dtype, Random& random, int slack) {
  Sizes stored;
  Sizes back(order.size());
  for (const std::int64_t d : order) {
    back[d] = std::ssize(stored);
    stored.push_back(sizes[d]);
  }
  const Tensor memory = guarded_vector(core::numel(sizes), dtype, random, slack);
  return {memory.view(stored).permute(back), memory};
}

/// An output and `count` inputs, each in an order of its own.
Inputs permuted_inputs(Random& random, int count) {
  constexpr std::array<std::int64_t, 12> lengths = {2, 3, 4, 5, 8, 15, 16, 28, 32, 64, 100, 128};
  constexpr std::int64_t most_elements = 40'000;
  Sizes sizes;
  while (sizes.size() < 2 || core::numel(sizes) > most_elements) {
    sizes.resize(random.between(2, 5));
    for (std::int64_t& size : sizes) size = random.pick(lengths);
  }
  const DType dtype = random.pick(by_size);
  Inputs inputs;
  for (int k = 0; k <= count; ++k) {
    const int slack = random.one_in(3) ? 8 : 0;
    inputs.tensors.push_back(
        stored_in(random.permutation(sizes.size()), sizes, dtype, random, slack));
  }
  return inputs;
}

struct Reached {
  int drains = 0;
  int shortcuts = 0;
};

Reached check_permutations(const Kernel& kernel, int input_count) {
  Reached reached;
  const auto make_inputs = [&](Random& random) { return permuted_inputs(random, input_count); };
  for (int seed = 0; seed < case_count(200); ++seed) {
    Random random(seed);
    const Inputs inputs = make_inputs(random);
    const int vector_bytes = random.pick(std::array{16, 32, 64});
    backend::Hardware hardware =
        random.one_in(4) ? usual_caches(vector_bytes) : tiny_caches(vector_bytes);
    hardware.followed_streams = random.one_in(2) ? 32 : 0;
    const Kernel planned = planned_for(kernel, hardware);
    EXPECT_TRUE(matches_reference(planned, seed, make_inputs));
    for (const cpu::LoopPlan& plan : cpu_plans(planned, inputs.arguments()).loops) {
      reached.drains +=
          std::holds_alternative<cpu::nest::Drain>(plan.nests.back().code.kind) ? 1 : 0;
      reached.shortcuts += plan.shortcut ? 1 : 0;
    }
  }
  return reached;
}

TEST(Permutations, AreCopiedExactly) {
  const Reached reached = check_permutations(fuse([](auto& to, auto& from) { to.copy_(from); }), 1);
  EXPECT_GT(reached.drains, case_count(20));
  EXPECT_GT(reached.shortcuts, case_count(3));
}

TEST(Permutations, OfRowsSkipTheStagingBufferOnlyIfTheyAreWholeCacheLines) {
  const Kernel kernel =
      planned_for(fuse([](auto& to, auto& from) { to.copy_(from); }), tiny_caches(64));
  for (const std::int64_t length : {16, 24, 32, 80}) {
    // The slack moves the output off a cache line, which only a call can see.
    for (const int slack : {0, 8}) {
      const auto make = [&](Random& random) {
        const Sizes sizes{3, 20, 12, length};
        return Inputs{{stored_in({0, 1, 2, 3}, sizes, DType::int32, random, slack),
                       stored_in({2, 1, 0, 3}, sizes, DType::int32, random, 0)}};
      };
      EXPECT_TRUE(matches_reference(kernel, length, make)) << length;
      Random random(0);
      EXPECT_EQ(cpu_plans(kernel, make(random).arguments()).loops.at(0).shortcut != nullptr,
                length % 16 == 0);
    }
  }
}

TEST(Permutations, FromMemoryLoadWholeVectorsOnlyAtStridesThatCrowdTheCache) {
  const Kernel kernel =
      planned_for(fuse([](auto& to, auto& from) { to.copy_(from); }), {64, 16 << 10, 32 << 10, 0});
  for (const DType dtype : by_size) {
    for (const std::int64_t length : {1000, 4096}) {
      for (const int slack : {0, 8}) {
        const auto make = [&](Random& random) {
          return Inputs{{stored_in({0, 1}, {length, 192}, dtype, random, slack),
                         stored_in({1, 0}, {length, 192}, dtype, random, 0)}};
        };
        EXPECT_TRUE(matches_reference(kernel, length, make));
        Random random(0);
        const cpu::LoopPlan plan = cpu_plans(kernel, make(random).arguments()).loops.at(0);
        ASSERT_TRUE(plan.shortcut);
        for (const cpu::Nest& nest : {plan.nests.front(), plan.shortcut->nests.front()}) {
          const auto& transpose = std::get<cpu::nest::Transpose>(nest.code.kind);
          EXPECT_TRUE(transpose.prefetches);
          EXPECT_EQ(transpose.rows > transpose.side, length == 4096 && itemsize(dtype) <= 2);
        }
        EXPECT_TRUE(std::ranges::all_of(plan.prefetches, &cpu::Prefetch::ends_only));
      }
    }
  }
}

TEST(Permutations, InTheCachesAvoidStridesOfWholePages) {
  using Order = cpu::nest::Transpose::Order;
  struct Case {
    Sizes sizes;
    int vector_bytes;
    Order order;
  };
  // The sizes that are not round leave squares that overlap at the edges.
  for (const auto& [sizes, vector_bytes, order] : std::vector<Case>{
           {{1000, 70}, 64, Order::rows},
           {{4096, 70}, 64, Order::diagonals},
           {{4096, 70}, 32, Order::columns},
           {{70, 4096}, 64, Order::columns},
       }) {
    const Kernel kernel =
        planned_for(fuse([](auto& to, auto& from) { to.copy_(from); }), usual_caches(vector_bytes));
    for (const DType dtype : {DType::uint8, DType::bfloat16, DType::float32}) {
      const auto make = [&](Random& random) {
        return Inputs{{stored_in({0, 1}, sizes, dtype, random, 0),
                       stored_in({1, 0}, sizes, dtype, random, 0)}};
      };
      EXPECT_TRUE(matches_reference(kernel, 0, make));
      Random random(0);
      const cpu::LoopPlan plan = cpu_plans(kernel, make(random).arguments()).loops.at(0);
      EXPECT_EQ(std::get<cpu::nest::Transpose>(plan.nests[0].code.kind).order, order);
      EXPECT_EQ(plan.staging_bytes > 0, order == Order::columns);
    }
  }
}

TEST(Permutations, OfThreeLayoutsAreAddedExactly) {
  const Kernel kernel = fuse([](auto& to, auto& a, auto& b) { to.copy_(a + b); });
  EXPECT_GT(check_permutations(kernel, 2).drains, case_count(20));
}

}  // namespace
}  // namespace ridgeline::test
