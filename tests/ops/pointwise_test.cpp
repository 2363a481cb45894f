// The pointwise operators and the pieces of tensors, on known values.

#include <cmath>

#include "support/engine.h"

namespace ridgeline::test {
namespace {

Tensor of(DType dtype, std::initializer_list<Scalar> elements) {
  std::vector<Tensor> parts;
  for (const Scalar element : elements) parts.push_back(full({}, element, dtype));
  return stack(parts);
}

constexpr DType f32 = DType::float32;
constexpr DType i32 = DType::int32;
constexpr DType i64 = DType::int64;

TEST(Division, RoundsAsPythonOrAsC) {
  for (const DType dtype : {DType::int8, i32, i64, f32}) {
    const Tensor a = of(dtype, {-7, 7, 7});
    const Tensor b = of(dtype, {3, -3, 3});
    EXPECT_EQ(values(floor_divide(a, b)), (std::vector<double>{-3, -3, 2}));
    EXPECT_EQ(values(div(a, b, "trunc")), (std::vector<double>{-2, -2, 2}));
    EXPECT_EQ(values(a % b), (std::vector<double>{2, -2, 1}));
    EXPECT_EQ(values(fmod(a, b)), (std::vector<double>{-1, 1, 1}));
  }
  EXPECT_HOLDS(floor_divide(of(f32, {1}), of(f32, {0.1})), float32, 9);
  EXPECT_HOLDS(fmod(of(f32, {0x1p100, 5}), of(f32, {3, inf})), float32, 1, 5);
  EXPECT_HOLDS(floor_divide(of(i32, {INT32_MIN}), -1), int32, INT32_MIN);
  EXPECT_HOLDS(floor_divide(of(i64, {INT64_MIN}), of(i64, {-1})), int64, INT64_MIN);
  EXPECT_ERROR(div(ones({1}), 2, "up"), ValueError,
               "rounding_mode is 'up', but must be 'trunc' or 'floor'");
}

// Where a quotient is whole, or just short of it, an estimate in floats is most easily wrong.
TEST(Division, Of64BitIntegersIsExactAtEveryMagnitude) {
  Random random(1);
  const std::int64_t count = case_count(200'000);
  const Tensor a = empty({count}, DType::uint64);
  const Tensor b = empty({count}, DType::uint64);
  auto* const dividends = static_cast<std::uint64_t*>(a.data());
  auto* const divisors = static_cast<std::uint64_t*>(b.data());
  const auto draw = [&] {
    const std::uint64_t power = std::uint64_t{1} << random.between(0, 63);
    const std::uint64_t magnitude =
        random.one_in(4) ? power + random.between(-1, 1) : random.bits() >> random.between(0, 63);
    return random.one_in(4) ? -magnitude : magnitude;
  };
  for (std::int64_t i = 0; i < count; ++i) {
    divisors[i] = std::max<std::uint64_t>(draw(), 1);
    dividends[i] = draw();
    if (random.one_in(2)) dividends[i] -= dividends[i] % divisors[i] + random.between(-1, 1);
  }
  const Kernel kernel = fuse([](auto x, auto y) { return div(x, y, "trunc"); });
  for (const DType dtype : {DType::uint64, i64}) {
    const Tensor quotients = kernel(a.to(dtype), b.to(dtype));
    for (std::int64_t i = 0; i < count; ++i) {
      const auto wide = [&](std::uint64_t bits) {
        return dtype == i64 ? __int128_t{static_cast<std::int64_t>(bits)} : __int128_t{bits};
      };
      ASSERT_EQ(static_cast<const std::uint64_t*>(quotients.data())[i],
                static_cast<std::uint64_t>(wide(dividends[i]) / wide(divisors[i])))
          << dividends[i] << " / " << divisors[i];
    }
  }
}

TEST(Division, ByIntegerZeroIsAnErrorAndTheNextCallWorks) {
  const Tensor divisor = ones({200'001}, i32);
  const Kernel kernel = fuse([](auto a, auto b) { return floor_divide(a, b + 0) % b; });
  divisor.select(0, -1).fill_(0);
  EXPECT_ERROR(kernel(divisor, divisor), RuntimeError, "floor_divide: integer division by zero");
  divisor.select(0, -1).fill_(1);
  EXPECT_HOLDS(sum(kernel(divisor, divisor)), int64, 0);

  const Tensor kept = of(i32, {5, 6});
  EXPECT_ERROR(NamedOperator("remainder_")(kept, 0), RuntimeError, "integer division by zero");
  EXPECT_HOLDS(kept, int32, 5, 6);
}

TEST(Division, InPlaceDoesNotTakeItsOwnResultsForDivisors) {
  for (std::int64_t length = 1; length < 70; ++length) {
    const Tensor x = full({length}, 3, i32);
    EXPECT_HOLDS(sum(NamedOperator("remainder_")(x, x)), int64, 0);
  }
}

TEST(Integers, ShiftAndRaiseForEveryInput) {
  EXPECT_HOLDS(of(i32, {1, 1, 1}) << of(i32, {31, 32, -1}), int32, INT32_MIN, 0, 0);
  EXPECT_HOLDS(of(DType::int8, {-8, -8, 8}) >> of(DType::int8, {1, 100, -1}), int8, -4, -1, 0);
  EXPECT_HOLDS(pow(of(i64, {3, -1, 2, 0}), of(i64, {39, -3, -1, 0})), int64, 4052555153018976267,
               -1, 0, 1);
  EXPECT_ERROR(pow(of(i64, {2}), -1), RuntimeError, "negative power");
  EXPECT_ERROR(~ones({1}), TypeError, "bitwise_not: needs an integer dtype or bool");
}

TEST(Selection, KeepsNaN) {
  const Tensor x = of(f32, {not_a_number, -0.0, 3});
  EXPECT_HOLDS(relu(x), float32, not_a_number, -0.0, 3);
  EXPECT_HOLDS(clamp(x, 1, 2), float32, not_a_number, 1, 2);
  EXPECT_HOLDS(minimum(ones({3}), x), float32, not_a_number, -0.0, 1);
  EXPECT_HOLDS(fmin(ones({3}), x), float32, 1, -0.0, 1);
  EXPECT_HOLDS(x != x, bool_, true, false, false);
  EXPECT_HOLDS(masked_fill(x, x > 1, -inf), float32, not_a_number, -0.0, -inf);
  EXPECT_HOLDS(where(x > 1, 2, 0.5), float32, 0.5, 0.5, 2);
}

TEST(Math, IsRightAtSpecialValues) {
  const Tensor x = of(f32, {-inf, -0.0, 0.0, inf, not_a_number});
  EXPECT_HOLDS(exp(x), float32, 0, 1, 1, inf, not_a_number);
  EXPECT_HOLDS(log(x), float32, not_a_number, -inf, -inf, inf, not_a_number);
  EXPECT_HOLDS(tanh(x), float32, -1, -0.0, 0, 1, not_a_number);
  EXPECT_HOLDS(erf(x), float32, -1, -0.0, 0, 1, not_a_number);
  EXPECT_HOLDS(sigmoid(x), float32, 0, 0.5, 0.5, 1, not_a_number);
  EXPECT_HOLDS(exp(of(f32, {-103.3})), float32, 0x1p-149);
  EXPECT_HOLDS(sigmoid(of(f32, {-103.3})), float32, 0x1p-149);
  EXPECT_NEAR(cosh(of(f32, {89.25})).item().to_double(), std::cosh(89.25), 1e32);
  EXPECT_NEAR(asinh(of(f32, {-0x1p100})).item().to_double(), std::asinh(-0x1p100), 1e-5);
}

TEST(Pieces, JoinAndPart) {
  const Tensor x = arange(6).view({2, 3});
  EXPECT_HOLDS(cat({x, x.slice(1, 2) * 0.5}, 1), float32, 0, 1, 2, 1, 3, 4, 5, 2.5);
  EXPECT_HOLDS(stack({x.select(0, 0), x.select(0, 1)}, -1), int64, 0, 3, 1, 4, 2, 5);
  EXPECT_HOLDS(chunk(x, 2, 1).at(1), int64, 2, 5);
  EXPECT_EQ(unbind(x, 1).size(), 3U);
  EXPECT_HOLDS(flip(x, {1}), int64, 2, 1, 0, 5, 4, 3);
  EXPECT_HOLDS(repeat_interleave(x.select(1, 0), 2), int64, 0, 0, 3, 3);
  EXPECT_ERROR(cat({x, x.t()}), ValueError, "cat: shapes [2, 3] and [3, 2] differ");
  EXPECT_ERROR(split_with_sizes(x, {1, 1}, 1), ValueError, "do not add up");
  const Kernel thirds = fuse([](auto a) { return chunk(a, 3); });
  EXPECT_ERROR(thirds.run({x}), ValueError, "chunk: cannot unpack 2 values into 3");
}

TEST(NamedOperators, GiveEveryForm) {
  const Tensor x = of(f32, {-1, 4});
  Tensor out = empty({0}, DType::float64);
  NamedOperator("clamp_min").call_out(out, std::array<Argument, 2>{x, 0});
  EXPECT_HOLDS(out, float64, 0, 4);
  Tensor joined = empty({0});
  NamedOperator("cat").into(joined, std::span<const Tensor>(std::array{x, x}), 0);
  EXPECT_HOLDS(joined, float32, -1, 4, -1, 4);
  EXPECT_ERROR(NamedOperator("cat").into(joined, x), TypeError, "must be a list of tensors");
  NamedOperator("abs_")(x);
  EXPECT_HOLDS(x, float32, 1, 4);
  EXPECT_HOLDS(NamedOperator("max")(x, out), float64, 1, 4);
  EXPECT_ERROR(NamedOperator("max")(x, 0), TypeError, "use call_for_several");
  EXPECT_ERROR(NamedOperator("matmul"), ValueError, "matmul is not an operator");
}

TEST(NativeDropout, HasTheMaskOfDropout) {
  const Tensor x = rand({37, 50}).t() + 1;
  manual_seed(3);
  const auto [result, mask] = native_dropout(x, 0.3);
  manual_seed(3);
  EXPECT_TRUE(same_tensor(result, dropout(x, 0.3)));
  EXPECT_TRUE(same_elements(mask, result != 0));
}

}  // namespace
}  // namespace ridgeline::test
