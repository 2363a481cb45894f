// Tensors without the engine: factories, views, wrapping and printing.

#include <cmath>
#include <set>

#include "core/layout.h"
#include "core/walk.h"
#include "support/tensors.h"

namespace ridgeline::test {
namespace {

using enum DType;

TEST(Factories, TakeTheirDTypeFromTheirNumbers) {
  EXPECT_HOLDS(zeros({2}), float32, 0, 0);
  EXPECT_HOLDS(ones({2}, bfloat16), bfloat16, 1, 1);
  EXPECT_HOLDS(full({}, true), bool_, 1);
  EXPECT_HOLDS(full({1}, INT64_MAX), int64, INT64_MAX);
  EXPECT_HOLDS(tensor({true, 2, 0.5}), float32, 1, 2, 0.5);
  EXPECT_HOLDS(arange(5, 0, -2), int64, 5, 3, 1);
  EXPECT_HOLDS(arange(0, 1, 0.375), float32, 0, 0.375, 0.75);
  EXPECT_HOLDS(arange(INT64_MAX - 2, INT64_MAX), int64, INT64_MAX - 2, INT64_MAX - 1);
  EXPECT_EQ(arange(3, 3).numel(), 0);
}

TEST(Factories, RefuseBadArguments) {
  EXPECT_ERROR(empty({2, -1}), ValueError, "empty: shape [2, -1] has a negative size");
  EXPECT_ERROR(zeros({1LL << 32, 1LL << 32}), ValueError, "overflows");
  EXPECT_ERROR(empty_strided({3}, {INT64_MIN}), ValueError, "an offset overflows");
  EXPECT_ERROR(zeros(Sizes(33, 1)), ValueError, "more than the limit of 32");
  EXPECT_ERROR(ones({1}, float32, parse_device("cuda:99")), RuntimeError,
               "cuda:99 is not available");
  EXPECT_ERROR(arange(0, 5, 0), ValueError, "arange: steps of 0 do not lead from 0 to 5");
  EXPECT_ERROR(arange(5, 0), ValueError, "do not lead");
  EXPECT_ERROR(rand({1}, int32), TypeError, "rand: needs a floating dtype");
  EXPECT_ERROR(randint(0, 257, {1}, uint8), ValueError, "uint8 cannot hold every integer");
  EXPECT_ERROR(parse_dtype("float8"), ValueError, "\"float8\" is not a dtype");
}

TEST(Factories, TakeANumberThatTruncatesIntoRange) {
  EXPECT_HOLDS(full({1}, 255.9, uint8), uint8, 255);
  EXPECT_HOLDS(full({1}, -1, uint8), uint8, 255);
  EXPECT_HOLDS(full({1}, -0x1p63, int64), int64, INT64_MIN);
  EXPECT_ERROR(full({1}, 256.0, uint8), RuntimeError, "full: 256.0 is beyond the range of uint8");
  EXPECT_ERROR(full({1}, -0.5, uint8), RuntimeError, "beyond the range");
  EXPECT_ERROR(full({1}, 0x1p63, int64), RuntimeError, "beyond the range");
  EXPECT_ERROR(full({1}, 1e5, float16), RuntimeError, "beyond the range");
}

TEST(Factories, RandomTensorsHaveTheirDistributions) {
  constexpr int count = 40'000;
  Generator generator(1);
  const auto moment = [](const std::vector<double>& all, int power) {
    double sum = 0;
    for (const double value : all) sum += std::pow(value, power);
    return sum / count;
  };
  const std::vector<double> uniform = values(rand({count}, bfloat16, {}, generator));
  EXPECT_EQ(std::ranges::min(uniform), 0);
  EXPECT_EQ(std::ranges::max(uniform), 255.0 / 256);
  EXPECT_NEAR(moment(uniform, 1), 0.5, 0.01);
  const std::vector<double> normal = values(randn({count}, float32, {}, generator));
  EXPECT_NEAR(moment(normal, 1), 0, 0.02);
  EXPECT_NEAR(moment(normal, 2), 1, 0.03);
  EXPECT_NEAR(moment(normal, 4), 3, 0.2);
  const std::vector<double> dice = values(randint(-2, 2, {count}, int8, {}, generator));
  for (const int face : {-2, -1, 0, 1}) EXPECT_NEAR(std::ranges::count(dice, face), 10'000, 350);
  EXPECT_EQ(generator.offset(), 3 * count);
}

TEST(Factories, RandomTensorsDependOnSeedAndOffsetAlone) {
  const auto draw = [](int threads, std::int64_t offset) {
    const ThreadCount scope(threads);
    Generator generator(7, offset);
    return rand({30'000 - offset}, float64, {}, generator);
  };
  EXPECT_TRUE(same_elements(draw(5, 3), draw(1, 0).slice(0, 3)));
}

TEST(Views, HavePyTorchsSizesStridesAndOffsets) {
  const Tensor x = arange(24).view({2, 3, 4});
  const auto layout = [&](const Tensor& view) {
    return to_string(view.sizes()) + to_string(view.strides()) +
           std::to_string(view.data<std::int64_t>() - x.data<std::int64_t>());
  };
  EXPECT_EQ(layout(x.view({-1, 2, 2})), "[6, 2, 2][4, 2, 1]0");
  EXPECT_EQ(layout(x.slice(2, 1, 3).view({6, 2})), "[6, 2][4, 1]1");
  EXPECT_EQ(layout(x.permute({2, 0, -2})), "[4, 2, 3][1, 12, 4]0");
  EXPECT_EQ(layout(x.transpose(0, -1)), "[4, 3, 2][1, 4, 12]0");
  EXPECT_EQ(layout(x.select(1, -1).t()), "[4, 2][1, 12]8");
  EXPECT_EQ(layout(x.slice(2, -3, INT64_MAX, 2)), "[2, 3, 2][12, 4, 2]1");
  EXPECT_EQ(layout(x.slice(1, 1, 2).expand({5, -1, 7, 4})), "[5, 2, 7, 4][0, 12, 0, 1]4");
  EXPECT_EQ(layout(x.unsqueeze(1).unsqueeze(-1)), "[2, 1, 3, 4, 1][12, 12, 4, 1, 1]0");
  EXPECT_EQ(layout(x.slice(0, 1).squeeze(1)), "[1, 3, 4][12, 4, 1]12");
  EXPECT_EQ(layout(x.slice(0, 1).slice(2, 3).squeeze()), "[3][4]15");
  EXPECT_TRUE(x.slice(0, 1).is_contiguous());
  EXPECT_FALSE(x.slice(1, 1).is_contiguous());
}

TEST(Views, SliceAsPythonDoes) {
  const Tensor x = arange(5);
  EXPECT_HOLDS(x.slice(0, {}, {}, -2), int64, 4, 2, 0);
  EXPECT_HOLDS(x.slice(0, 3, -5, -1), int64, 3, 2, 1);
  EXPECT_HOLDS(x.slice(0, INT64_MIN, {}, INT64_MAX), int64, 0);
  EXPECT_HOLDS(x.slice(0, INT64_MAX, {}, INT64_MIN), int64, 4);
  EXPECT_EQ(x.slice(0, 4, 2).numel(), 0);
}

TEST(Views, RefuseBadArguments) {
  const Tensor x = zeros({2, 3});
  EXPECT_ERROR(x.view({4, -1}), ValueError, "view: shape [4, -1] cannot hold the 6 elements");
  EXPECT_ERROR(x.view({-1, -1}), ValueError, "may hold one -1");
  EXPECT_ERROR(x.t().view({6}), RuntimeError, "use reshape");
  EXPECT_ERROR(x.permute({0, 0}), ValueError, "permute: [0, 0] is not an order");
  EXPECT_ERROR(x.transpose(0, 2), IndexError, "transpose: dimension 2 is out of range [-2, 1]");
  EXPECT_ERROR(x.select(1, 3), IndexError, "select: index 3 is out of range");
  EXPECT_ERROR(x.expand({2, 4}), ValueError, "expand: shape [2, 3] does not expand to [2, 4]");
  EXPECT_ERROR(x.slice(0, 0, 1, 0), ValueError, "slice: the step is 0");
  EXPECT_ERROR(x.at({2, 0}), IndexError, "[2, 0] is not an index into shape [2, 3]");
  EXPECT_ERROR(x.item(), ValueError, "needs one element");
  EXPECT_ERROR(x.data<double>(), TypeError, "holds float32, not float64");
  EXPECT_ERROR(Tensor().t(), ValueError, "undefined");
}

TEST(Layouts, SelfOverlapIsExact) {
  Random random(0);
  int overlapping = 0;
  for (int i = 0; i < 4000; ++i) {
    Sizes sizes(random.between(1, 4));
    Sizes strides(sizes.size());
    for (std::int64_t& size : sizes) size = random.between(1, 4);
    for (std::int64_t& stride : strides) stride = random.between(-25, 25);
    std::set<std::int64_t> offsets;
    core::walk(sizes, std::array{Ints(strides)}, 0, core::numel(sizes),
               [&](Ints at) { offsets.insert(at[0]); });
    const bool expected = std::ssize(offsets) < core::numel(sizes);
    ASSERT_EQ(core::overlaps_itself(sizes, strides), expected)
        << to_string(sizes) << to_string(strides);
    overlapping += expected ? 1 : 0;
  }
  EXPECT_GT(overlapping, 400);
  // Too many elements to list.
  EXPECT_FALSE(core::overlaps_itself({200'000, 200'000}, {200'000, 200'001}));
  EXPECT_TRUE(core::overlaps_itself({200'002, 200'001}, {200'000, 200'001}));
}

TEST(FromBlob, SharesTheMemoryAndReleasesItAfterTheLastView) {
  float memory[] = {1, 2, 3, 4};
  int releases = 0;
  Tensor view = from_blob(&memory[3], {2, 2}, float32,
                          {.strides = Ints{-1, -2}, .release = [&] { ++releases; }})
                    .select(0, 1);
  memory[0] = 9;
  EXPECT_HOLDS(view, float32, 3, 9);
  EXPECT_ERROR(from_blob(nullptr, {1}, float32, {.release = [&] { ++releases; }}), ValueError,
               "from_blob: the data of shape [1] is null");
  EXPECT_EQ(releases, 0);
  view = Tensor();
  EXPECT_EQ(releases, 1);
}

TEST(Printing, MatchesPyTorchsText) {
  EXPECT_EQ(to_string(tensor({1.5, -2, 3, not_a_number}).view({2, 2})),
            "tensor([[ 1.5000, -2.0000],\n        [ 3.0000,     nan]])");
  EXPECT_EQ(to_string(arange(24).view({2, 3, 4}).slice(1, 0, 2).slice(2, 0, 2)),
            "tensor([[[ 0,  1],\n         [ 4,  5]],\n\n        [[12, 13],\n         [16, 17]]])");
  EXPECT_EQ(to_string(arange(0, 112, 7)),
            "tensor([  0,   7,  14,  21,  28,  35,  42,  49,  56,  63,  70,  77,  84,  91,\n"
            "         98, 105])");
  EXPECT_EQ(to_string(arange(2000)), "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])");
  EXPECT_EQ(to_string(tensor({1e-5, 1})), "tensor([1.0000e-05, 1.0000e+00])");
  EXPECT_EQ(to_string(tensor({true, false})), "tensor([ True, False])");
  // PyTorch writes "torch.float16" and "(0, 3)".
  EXPECT_EQ(to_string(full({}, 2, float16)), "tensor(2., dtype=float16)");
  EXPECT_EQ(to_string(empty({0, 3})), "tensor([], size=[0, 3])");
}

TEST(Dims, CopiesAndMovesKeepTheValuesAtAnyLength) {
  for (std::size_t length = 0; length < 10; ++length) {
    const Dims original = core::row_major_order(length);
    Dims copy = original;
    EXPECT_EQ(copy, original);
    const Dims moved = std::move(copy);
    copy = {7};
    EXPECT_EQ(moved, original);
    EXPECT_EQ(moved.size(), length);
  }
}

}  // namespace
}  // namespace ridgeline::test
