// Graphs with reductions and concatenations read their inputs once and keep no large temporary.

#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

/// Whether the call is one group or one band, allocates only its outputs, and has the unfused bits.
testing::AssertionResult is_one_pass(const Kernel& graph, const std::vector<Argument>& arguments) {
  const Kernel kernel = planned_for(graph, usual_caches());
  const CpuPlans schedule = cpu_plans(kernel, arguments);
  const std::size_t together = schedule.bands.size() == 1 ? schedule.bands[0].members.size() : 1;
  if (together != schedule.program.statements.size())
    return testing::AssertionFailure() << kernel.explain(arguments);
  reset_peak_memory();
  const std::vector<Tensor> outputs = kernel.run(arguments);
  if (memory_stats().peak_allocated_bytes != memory_stats().allocated_bytes) {
    return testing::AssertionFailure() << "a temporary in\n" << kernel.explain(arguments);
  }
  const std::vector<Tensor> expected = runtime::unfused(graph).run(arguments);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (auto same = same_tensor(outputs[i], expected[i]); !same) return same;
  }
  return testing::AssertionSuccess();
}

TEST(OnePass, ResidualAndLayerNorm) {
  const Kernel kernel = fuse([](auto x, auto residual, auto weight) {
    const Tensor sum = x + residual;
    return std::pair(layer_norm(sum, {200}, weight, weight), sum);
  });
  EXPECT_TRUE(is_one_pass(kernel, {randn({3, 101, 200}), randn({3, 101, 200}), randn({200})}));
}

TEST(OnePass, MaskAndSoftmax) {
  const Kernel kernel = fuse(
      [](auto scores, auto keep) { return softmax(masked_fill(scores * 0.125, ~keep, -inf), -1); });
  const Tensor scores = randn({3, 5, 67, 67});
  EXPECT_TRUE(is_one_pass(kernel, {scores, rand({3, 1, 1, 67}) > 0.1}));
  EXPECT_TRUE(is_one_pass(kernel, {scores, rand({67, 67}) > 0.1}));
}

TEST(OnePass, RMSNormWrittenOut) {
  const Kernel kernel = fuse([](auto x, auto weight) {
    const Tensor wide = x.to(DType::float32);
    return weight * (wide * rsqrt(mean(pow(wide, 2), -1, true) + 1e-6)).to(DType::bfloat16);
  });
  EXPECT_TRUE(
      is_one_pass(kernel, {randn({300, 256}, DType::bfloat16), randn({256}, DType::bfloat16)}));
}

TEST(OnePass, ConcatenationsAndChunks) {
  const Kernel rotary = fuse([](auto x, auto cosine, auto sine) {
    const std::vector<Tensor> halves = chunk(x, 2, -1);
    return x * cosine + cat({-halves[1], halves[0]}, -1) * sine;
  });
  EXPECT_TRUE(is_one_pass(rotary, {randn({4, 200, 64}), randn({200, 64}), randn({200, 64})}));
  const Kernel rows = fuse([](auto a, auto b) { return relu(cat({a, b * 2})) + 1; });
  EXPECT_TRUE(is_one_pass(rows, {randn({300, 64}), randn({300, 64})}));
  const Kernel pairs = fuse([](auto a, auto b) { return flatten(stack({a, b}, -1), -2) * 2; });
  EXPECT_TRUE(is_one_pass(pairs, {randn({300, 64}), randn({300, 64})}));
}

TEST(OnePass, AChainTooLongForOneGroup) {
  const Kernel kernel = fuse([](Tensor x) {
    for (int i = 0; i < 40; ++i) x = tanh(x) * 1.5;
    return x;
  });
  const Tensor x = randn({50'001});
  EXPECT_GT(schedule_of(kernel, {x}).program.statements.size(), 1U);
  EXPECT_TRUE(is_one_pass(kernel, {x}));
}

TEST(Bands, KeepTheSizeOfATaskWhenTheirWorkIsBeyondAnInteger) {
  const Kernel kernel =
      planned_for(fuse([](auto x) { return amax(tan(cumsum(x, 1)), 1); }), usual_caches());
  const auto tiles_per_task = [&](std::int64_t rows) {
    return cpu_plans(kernel, {zeros({1}).expand({rows, 4096})}).bands.at(0).tiles_per_task;
  };
  EXPECT_EQ(tiles_per_task(1LL << 46), tiles_per_task(1 << 20));
}

TEST(Bands, CutTheRowsOfAScanOnOneProcessor) {
  backend::Hardware hardware = usual_caches();
  hardware.processors = 1;
  const Kernel graph = fuse([](auto x) { return amax(cumsum(x, 1), 1); });
  const Kernel kernel = planned_for(graph, hardware);
  const Tensor x = randn({4, 4000});
  EXPECT_EQ(cpu_plans(kernel, {x}).bands.at(0).tile_count(), 2);
  EXPECT_TRUE(same_tensor(kernel(x), amax(cumsum(x, 1), 1)));
}

TEST(Bands, StreamEveryPieceOfALargeJoin) {
  const Kernel join = fuse([](auto x) { return cat({x.slice(1, 256), x.slice(1, 0, 256)}, 1); });
  const CpuPlans plans = cpu_plans(planned_for(join, usual_caches()), {empty({16384, 1024})});
  ASSERT_EQ(plans.bands.at(0).members.size(), 2U);
  for (const cpu::Band::Member& piece : plans.bands[0].members)
    EXPECT_TRUE(piece.whole.nests.back().code.streaming);
}

TEST(FullReduction, ComputesItsProducerInPlaceOfStoringIt) {
  const Kernel kernel = fuse([](auto a, auto b) { return mean(pow(a - b, 2)); });
  for (const Sizes& sizes : {Sizes{100'003}, Sizes{1009, 100}}) {
    const Tensor a = randn(sizes);
    const Tensor b = randn({sizes.back()});
    reset_peak_memory();
    const Tensor loss = kernel(a, b);
    EXPECT_EQ(memory_stats().peak_allocated_bytes, memory_stats().allocated_bytes);
    EXPECT_TRUE(same_tensor(loss, mean(pow(a - b, 2))));
  }
}

}  // namespace
}  // namespace ridgeline::test
