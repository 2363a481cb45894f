// Reductions: known values, accuracy, and the same bits however they are planned.

#include <cmath>

#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

Tensor vector_of(std::initializer_list<double> elements, DType dtype = DType::float32) {
  std::vector<Tensor> parts;
  for (const double element : elements) parts.push_back(full({}, element, dtype));
  return stack(parts);
}

TEST(Reductions, GiveKnownValues) {
  const Tensor x = arange(6, DType::float32).view({2, 3});
  EXPECT_HOLDS(sum(x), float32, 15);
  EXPECT_HOLDS(sum(x, 0), float32, 3, 5, 7);
  EXPECT_HOLDS(mean(x, {-1}), float32, 1, 4);
  EXPECT_HOLDS(prod(x + 1, 1), float32, 6, 120);
  EXPECT_HOLDS(amin(x, 1), float32, 0, 3);
  EXPECT_HOLDS(argmax(x.t()), int64, 5);
  EXPECT_HOLDS(var(x, 1), float32, 1, 1);
  EXPECT_HOLDS(stddev(x, 0, 0), float32, 1.5, 1.5, 1.5);
  EXPECT_HOLDS(vector_norm(vector_of({3, -4})), float32, 5);
  EXPECT_HOLDS(all(x, 1), bool_, false, true);
  EXPECT_HOLDS(sum(full({300}, 100, DType::int8)), int64, 30000);
  EXPECT_HOLDS(softmax(vector_of({7, -inf, 7}), 0), float32, 0.5, 0, 0.5);
  EXPECT_EQ(sum(x, 1, true).sizes(), Ints({2, 1}));
}

TEST(Reductions, KeepNaNAndTakeTheFirstIndex) {
  const Tensor x = vector_of({1, 9, not_a_number, 9, not_a_number});
  EXPECT_HOLDS(amax(x), float32, not_a_number);
  EXPECT_HOLDS(argmin(x), int64, 2);
  const auto [value, index] = max(vector_of({1, 9, 9}), 0);
  EXPECT_HOLDS(value, float32, 9);
  EXPECT_HOLDS(index, int64, 1);
  EXPECT_HOLDS(sum(vector_of({1, inf}, DType::float64)), float64, inf);
  EXPECT_HOLDS(logsumexp(vector_of({-inf, -inf}), 0), float32, -inf);
}

TEST(Reductions, HandleNoElements) {
  const Tensor none = zeros({2, 0});
  EXPECT_HOLDS(sum(none, 1), float32, 0, 0);
  EXPECT_HOLDS(mean(none), float32, not_a_number);
  EXPECT_HOLDS(all(none), bool_, true);
  EXPECT_EQ(amax(none, 0).sizes(), Ints({0}));
  EXPECT_ERROR(amax(none, 1), IndexError, "amax: shape [2, 0] has no elements");
  EXPECT_ERROR(sum(none, {1, -1}), ValueError, "dimension 1 is in [1, -1] twice");
}

TEST(Reductions, NumPysOrderedProductTakesOnlyFloats) {
  const Kernel product = compile("graph(%x : Tensor):\n%y : Tensor = numpy::prod(%x)\nreturn (%y)");
  EXPECT_HOLDS(product(full({3}, 2.0)), float32, 8);
  EXPECT_ERROR(product(ones({3}, DType::bool_)), TypeError, "needs floats, but was given bool");
}

TEST(Reductions, SumsAreAsIfRoundedOnce) {
  constexpr std::int64_t count = 3'000'001;
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor tenth = full({}, 0.1, dtype);
    const double exact = full({}, count * tenth.item().to_double(), dtype).item().to_double();
    const double step = dtype == DType::float64 ? 0x1p-34 : 0;
    for (const std::int64_t columns : {1, 3, 9}) {
      const Tensor x = tenth.expand({count, columns}).contiguous();
      EXPECT_NEAR(sum(x, 0).at({0}).to_double(), exact, step) << columns;
    }
  }
  EXPECT_HOLDS(var(vector_of({1e7, 1e7 + 1, 1e7 + 1, 1e7}), {}, 0), float32, 0.25);
}

class ReductionsAtThreadCount : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Threads, ReductionsAtThreadCount, testing::Values(1, 2, 5),
                         testing::PrintToStringParamName());

TEST_P(ReductionsAtThreadCount, MatchTheReferenceOnAnyLayout) {
  const ThreadCount threads(GetParam());
  int ran = 0;
  for (int i = 0; i < case_count(150); ++i) {
    Random random(GetParam() * 1'000'000 + i);
    const std::string name =
        random.pick(std::array{"sum", "sum", "mean", "amax", "argmin", "any", "prod"});
    Sizes sizes = random_sizes(random, 4, 20'000);
    if (random.one_in(8)) sizes = {random.between(1, 3), random.between(16'000, 40'000)};
    Sizes dims = random.permutation(sizes.size());
    dims.resize(random.between(0, std::ssize(dims)));
    const bool takes_one = name == "argmin" || name == "prod";
    const auto make_inputs = [&](Random& source) {
      Inputs inputs{{random_view(sizes, source.pick(all_dtypes), source, true)}};
      const Tensor& memory = inputs.tensors[0].memory;
      // One NaN among many elements would hide all else.
      if (is_floating_point(memory.dtype()) && !source.one_in(4)) {
        memory.copy_(clamp(nan_to_num(memory), -40, 40));
      }

      if (!dims.empty())
        inputs.others.push_back(takes_one ? Argument(dims[0]) : Argument(Ints(dims)));
      return inputs;
    };
    const Tensor any;
    const std::array example{Argument(any), takes_one ? Argument(0) : Argument(Ints())};
    const Kernel kernel = on_random_hardware(operator_kernel(name, example), random);
    ASSERT_TRUE(matches_reference(kernel, random.bits(), make_inputs, &ran))
        << name << to_string(Ints(dims));
  }
  EXPECT_GT(ran, case_count(150) / 2);
}

}  // namespace
}  // namespace ridgeline::test
