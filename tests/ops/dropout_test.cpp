// Dropout's mask, against the published mapping with Random123 as the oracle.

#include <Random123/philox.h>

#include <cmath>

#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

using Mask = std::vector<bool>;

Mask expected_mask(std::int64_t count, double p, std::uint64_t seed, std::uint64_t offset) {
  const auto word = [](std::uint64_t bits, int i) {
    return static_cast<std::uint32_t>(bits >> 32 * i);
  };
  Mask mask;
  for (std::uint64_t j = offset; std::ssize(mask) < count; ++j) {
    const auto block = r123::Philox4x32_R<7>()({{word(j / 8, 0), word(j / 8, 1), 0, 0}},
                                               {{word(seed, 0), word(seed, 1)}});
    mask.push_back((block[j % 8 / 2] >> 16 * (j % 2) & 0xFFFF) >= std::nearbyint(p * 65536));
  }
  return mask;
}

Mask kept(const Tensor& result) {
  const std::vector<double> elements = values(result);
  return {elements.begin(), elements.end()};
}

/// How many standard deviations `hits` of `count` trials is from a rate of `p`.
double deviation(std::int64_t hits, std::int64_t count, double p) {
  return std::abs(hits - count * p) / std::sqrt(count * p * (1 - p));
}

TEST(Dropout, Seed42BeginsWithThePublishedDraws) {
  const int draws[] = {49562, 37579, 43232, 51768, 62132, 12899, 44360, 339, 55418};
  for (int i = 0; i < 9; ++i) {
    EXPECT_TRUE(kept(dropout(ones({100}), draws[i] / 65536.0, true, 42))[i]);
    EXPECT_FALSE(kept(dropout(ones({100}), (draws[i] + 1) / 65536.0, true, 42))[i]);
  }
  // A tie rounds to even: 49562.5 to 49562, and 37579.5 to 37580.
  EXPECT_TRUE(kept(dropout(ones({100}), 49562.5 / 65536, true, 42))[0]);
  EXPECT_FALSE(kept(dropout(ones({100}), 37579.5 / 65536, true, 42))[1]);
}

TEST(Dropout, FollowsTheMappingAtAnyOffset) {
  constexpr std::uint64_t seed = 0xFEDCBA9876543210;
  for (const DType dtype : floating_dtypes) {
    for (const std::uint64_t edge : {0ULL, 1ULL << 32, 1ULL << 35, 1ULL << 63}) {
      for (const std::int64_t before : {-1, 0, 3, 8, 101, 256}) {
        for (const Tensor& input :
             {ones({5}, dtype), ones({700}, dtype), ones({37, 19}, dtype).t()}) {
          const std::uint64_t offset = edge - before;
          const Mask expected = expected_mask(input.numel(), 0.3, seed, offset);
          Generator generator(seed, offset);
          ASSERT_EQ(kept(dropout(input, 0.3, true, generator)), expected) << offset;
          ASSERT_EQ(kept(dropout(input, 0.3, true, seed, offset)), expected) << offset;
        }
      }
    }
  }
}

TEST(Dropout, MaskIsTheSameForAnyLayoutThreadCountAndVectorWidth) {
  const Sizes sizes{7, 45, 67};
  const Mask expected = expected_mask(std::int64_t{7} * 45 * 67, 0.5, 9, 5);
  Random random(0);
  for (int i = 0; i < 24; ++i) {
    const ThreadCount threads(random.pick(std::array{1, 2, 5}));
    const Viewed input = random_view(sizes, DType::float32, random, true);
    input.memory.fill_(1);
    const Kernel kernel = on_random_hardware(operator_kernel("dropout"), random);
    ASSERT_EQ(kept(kernel(input.view, 0.5, true, 9, 5)), expected) << describe(input.view);
  }
}

TEST(Dropout, ShardsWithOffsetsMakeTheWholeMask) {
  const Tensor x = rand({10, 333});
  const Tensor whole = dropout(x, 0.4, true, 7);
  EXPECT_TRUE(same_elements(dropout(x.slice(0, 0, 5), 0.4, true, 7), whole.slice(0, 0, 5)));
  EXPECT_TRUE(same_elements(dropout(x.slice(0, 5), 0.4, true, 7, 5 * 333), whole.slice(0, 5)));
}

TEST(Dropout, RatePassesABinomialTest) {
  constexpr std::int64_t count = 1 << 19;
  for (const double p : {0.001, 0.1, 0.5, 0.97}) {
    const std::vector<double> result = values(dropout(ones({count}), p, true, 1));
    EXPECT_LT(deviation(std::ranges::count(result, 0.0), count, p), 4) << p;
  }
}

TEST(Dropout, RefusesARateThatItsStepsWouldBias) {
  const Tensor x = ones({1 << 10});
  const auto keeping = [](double steps) { return 1 - steps / 65536; };
  for (const double p : {0.999, keeping(1), keeping(49.6), keeping(20.1), 1.0}) {
    EXPECT_EQ(kept(dropout(x, p, true, 1)), expected_mask(x.numel(), p, 1, 0)) << p;
  }
  EXPECT_ERROR(dropout(x, 0.9999), ValueError, "keep 7 in 65536 and bias the mean by +6.8%");
  EXPECT_ERROR(dropout(x, keeping(20.3)), ValueError, "bias the mean by -1.5%");
  EXPECT_ERROR(dropout(x, 1 - 1e-9), ValueError, "dropout: p is 0.999999999, too near 1");
  EXPECT_TRUE(same_elements(dropout(x, 0.9999, false), x));

  const Kernel with_mask = operator_kernel("native_dropout");
  EXPECT_ERROR(with_mask.run(std::array<Argument, 3>{x, 0.9999, true}), ValueError, "too near 1");
}

TEST(Dropout, MasksAreUncorrelatedAcrossNeighboursCallsAndSeeds) {
  constexpr std::int64_t count = 1 << 17;
  const Tensor x = ones({count});
  Generator generator(3);
  const Tensor first = dropout(x, 0.5, true, generator);
  std::vector<Tensor> others{dropout(x, 0.5, true, generator), dropout(x, 0.5, true, 4),
                             dropout(x, 0.5, true, 3 + (1ULL << 32))};
  for (const int lag : {1, 2, 3, 7, 8, 16, 64, 1024})
    others.push_back(dropout(x, 0.5, true, 3, lag));
  for (const Tensor& other : others) {
    EXPECT_LT(deviation(std::ranges::count(values(first - other), 0.0), count, 0.5), 4);
  }
}

TEST(Dropout, MultipliesEveryElement) {
  // With seed 42 and p = 0.75, positions 0, 3 and 4 are kept.
  const Tensor x = tensor({1.5, inf, -2.0, -inf, -0.0, 3.0});
  EXPECT_HOLDS(dropout(x, 0.75, true, 42), float32, 6, not_a_number, -0.0, -inf, -0.0, 0);
  EXPECT_HOLDS(dropout(x, 1.0), float32, 0, not_a_number, -0.0, not_a_number, -0.0, 0);
  // PyTorch rounds the factor to bfloat16 first, and gets 7.75 and 12.1875.
  const Tensor halves = tensor({7.0, 11.0}, DType::bfloat16);
  EXPECT_HOLDS(dropout(halves, 0.1, true, 42), bfloat16, 7.78125, 12.25);
  EXPECT_EQ(dropout(x, 0.0).data(), x.data());
  EXPECT_EQ(dropout(x, 0.5, false).data(), x.data());
}

TEST(Dropout, KeepsTheInputsOrderInMemory) {
  EXPECT_EQ(dropout(ones({3, 5}).t()).strides(), Ints({1, 5}));
  EXPECT_EQ(dropout(empty_strided({1, 4, 4, 1}, {2, 2, 0, 8})).strides(), Ints({1, 4, 1, 16}));
}

TEST(Dropout, AdvancesItsGeneratorByTheElementCountWhenTraining) {
  Generator generator(1, 10);
  for (const double p : {0.5, 0.0, 1.0}) dropout(ones({3, 7}), p, true, generator);
  dropout(ones({3, 7}), 0.5, false, generator);
  EXPECT_ERROR(dropout(ones({2}), 1.5, true, generator), ValueError, "dropout: p is 1.5");
  EXPECT_ERROR(dropout(ones({2}), not_a_number, true, generator), ValueError, "p is nan");
  EXPECT_ERROR(dropout(tensor({1}), 0.5, true, generator), TypeError, "the input is int64");
  EXPECT_EQ(generator.offset(), 10 + 3 * 21);

  manual_seed(8);
  dropout(ones({5}), 0.5, true, 1);
  EXPECT_EQ(kept(dropout(ones({99}))), expected_mask(99, 0.5, 8, 0));
  EXPECT_EQ(default_generator().offset(), 99);
}

TEST(Dropout, AKernelDrawsInProgramOrderAndLeavesNoneOut) {
  const Kernel kernel = fuse([](const Tensor& x, const Tensor& row) {
    const Tensor first = dropout(x);
    dropout(x);
    const Tensor small = dropout(row, 0.25);
    return std::array{dropout(x), first, small * x};
  });
  Generator generator(6, 1);
  for (const std::uint64_t start : {1, 351}) {
    const std::vector<Tensor> outputs = kernel.run({ones({2, 50}), ones({50})}, generator);
    EXPECT_EQ(kept(outputs[1]), expected_mask(100, 0.5, 6, start));
    for (const int row : {0, 1}) {
      EXPECT_EQ(kept(outputs[2].select(0, row)), expected_mask(50, 0.25, 6, start + 200));
    }
    EXPECT_EQ(kept(outputs[0]), expected_mask(100, 0.5, 6, start + 250));
  }
}

TEST(Dropout, ACallThatDrawsNothingDoesNotReadItsGenerator) {
  const Kernel kernel = compile("graph():\n%next : Tensor[] = tracer::next_draw()\nreturn (%next)");
  Generator generator(7);
  EXPECT_HOLDS(kernel.run({}, generator).at(0), int64, 0);
  EXPECT_HOLDS(runtime::run_reference(kernel, {}, generator).at(0), int64, 0);
}

}  // namespace
}  // namespace ridgeline::test
