// Operators on known values. Unless a test says otherwise, they are PyTorch's.

#include <cstring>

#include "support/engine.h"

namespace ridgeline::test {
namespace {

using enum DType;

TEST(Promotion, OfTwoTensorsFollowsTheTable) {
  // Positions in `all_dtypes`.
  const char* const table[] = {"0123456789", "1133456789", "2323456789", "3333456789",
                               "4444456789", "5555556789", "6666666889", "7777778789",
                               "8888888889", "9999999999"};
  for (int i = 0; i < 10; ++i) {
    for (int j = 0; j < 10; ++j) {
      EXPECT_EQ((empty({0}, all_dtypes[i]) * empty({0}, all_dtypes[j])).dtype(),
                all_dtypes[table[i][j] - '0']);
    }
  }
  EXPECT_HOLDS(tensor({100}, int8) + tensor({200}, uint8), int16, 300);
}

TEST(Promotion, RanksTensorsAboveZeroDimTensorsAboveNumbers) {
  EXPECT_HOLDS(tensor({3}) * 0.5, float32, 1.5);
  EXPECT_HOLDS(tensor({3}) * full({}, 0.5, float64), float64, 1.5);
  EXPECT_HOLDS(tensor({3}, float16) * full({}, 0.5, float64), float16, 1.5);
  EXPECT_HOLDS(tensor({3}, int8) + full({}, 1000), int8, -21);
  EXPECT_HOLDS(full({}, 3, int8) + 1, int8, 4);
  EXPECT_HOLDS(tensor({true, false}) + 1, int64, 2, 1);
  EXPECT_HOLDS(tensor({true, true, false}) + tensor({true, false, false}), bool_, 1, 1, 0);
  EXPECT_HOLDS(tensor({1, 0, -7}) / tensor({0, 0, 2}), float32, inf, not_a_number, -3.5);
  EXPECT_HOLDS(add(1, 2.5), float32, 3.5);
}

TEST(Arithmetic, IntegersWrap) {
  EXPECT_HOLDS(tensor({200}, uint8) + tensor({100}, uint8), uint8, 44);
  EXPECT_HOLDS(tensor({1}, uint8) - 2, uint8, 255);
  EXPECT_HOLDS(-tensor({-128, 5}, int8), int8, -128, -5);
  EXPECT_HOLDS(tensor({65537}, int32) * 65537, int32, 131073);
  EXPECT_HOLDS(tensor({INT64_MAX}) + 1, int64, INT64_MIN);
  EXPECT_HOLDS(sub(tensor({10}), tensor({4}), 3), int64, -2);
}

TEST(Arithmetic, FloatsKeepSignedZerosAndRoundAsPyTorchDoes) {
  EXPECT_HOLDS(-tensor({0.0, -0.0}), float32, -0.0, 0);
  EXPECT_HOLDS(1 / (tensor({-0.0}) + 0.0), float32, inf);
  EXPECT_HOLDS(tensor({5.0}) / 3, float32, 5.0F / 3);
  EXPECT_HOLDS(tensor({2048.0}, float16) + tensor({1, 3}, float16), float16, 2048, 2052);
  // One rounding: the product alone would lose its last term.
  EXPECT_HOLDS(add(tensor({-1.0}), tensor({1 + 0x1p-12}), 1 + 0x1p-12), float32, 0x1p-11 + 0x1p-24);
}

TEST(Arithmetic, ASingleFactorIsNotRoundedToAHalfType) {
  const Tensor half = tensor({0.5, 0.5}, float16);
  EXPECT_HOLDS(half * 1e5, float16, 49984, 49984);
  EXPECT_HOLDS(1e5 * half, float16, 49984, 49984);
  EXPECT_HOLDS(half * full({}, 1e5), float16, 49984, 49984);
  EXPECT_HOLDS(full({}, 1e5) * half, float16, inf, inf);
  EXPECT_HOLDS(half / 1e5, float16, 84 * 0x1p-24, 84 * 0x1p-24);
}

TEST(Conversion, FromFloatsTruncatesAndWraps) {
  for (const DType from : {float32, float64}) {
    // Long enough for vectors, of which the last elements are checked.
    const Tensor x = tensor({-3.5, 300.0, not_a_number, inf, 3e9 + 512, 1e19}, from).repeat({40});
    const auto as = [&](DType dtype) { return x.to(dtype).slice(0, -6); };
    EXPECT_HOLDS(as(bool_), bool_, 1, 1, 1, 1, 1, 1);
    EXPECT_HOLDS(as(uint8), uint8, 253, 44, 0, 0, 0, 0);
    EXPECT_HOLDS(as(int8), int8, -3, 44, 0, 0, 0, 0);
    EXPECT_HOLDS(as(int16), int16, -3, 300, 0, 0, 0, 0);
    EXPECT_HOLDS(as(int32), int32, -3, 300, INT32_MIN, INT32_MIN, INT32_MIN, INT32_MIN);
    EXPECT_HOLDS(as(int64), int64, -3, 300, INT64_MIN, INT64_MIN, 3000000512, INT64_MIN);
  }
  EXPECT_HOLDS(tensor({0x1p32 + 5}, float64).to(uint8), uint8, 5);
  EXPECT_HOLDS(tensor({0x1p32 + 5}, float64).to(int8), int8, 0);
}

TEST(Conversion, ToHalfTypesRoundsToEven) {
  EXPECT_HOLDS(tensor({2049.0, 2051.0, 65519.0, 65520.0, 0x1p-25, 0x1.8p-24}).to(float16), float16,
               2048, 2052, 65504, inf, 0, 0x1p-23);
  EXPECT_HOLDS(tensor({257.0, 259.0, 3.4e38, not_a_number}).to(bfloat16), bfloat16, 256, 260, inf,
               not_a_number);
}

TEST(Layout, BroadcastsFromTheLastDimension) {
  const Tensor sum = tensor({10, 20}).view({2, 1}) + tensor({1, 2, 3});
  EXPECT_EQ(sum.sizes(), Ints({2, 3}));
  EXPECT_HOLDS(sum, int64, 11, 12, 13, 21, 22, 23);
  EXPECT_HOLDS(zeros({2, 2}, int8).copy_(tensor({1.9, -2.9})), int8, 1, -2, 1, -2);
  EXPECT_EQ(tensor({1, 2}).repeat({2, 1, 3}).sizes(), Ints({2, 1, 6}));
  EXPECT_HOLDS(arange(4).view({2, 2}).t().repeat({1, 2}), int64, 0, 2, 0, 2, 1, 3, 1, 3);
}

TEST(Layout, ResultsFollowTheirOperandsStrides) {
  const Tensor columns = ones({3, 2}).t();
  const Tensor image = ones({2, 4, 5, 3}).permute({0, 3, 1, 2});
  EXPECT_EQ((columns + ones({2, 3})).strides(), Ints({1, 2}));
  EXPECT_EQ((ones({2, 3}) + columns).strides(), Ints({3, 1}));
  EXPECT_EQ((ones({3}) + columns).strides(), Ints({1, 2}));
  EXPECT_EQ((image + ones({3, 1, 1})).strides(), Ints({60, 1, 15, 3}));
  EXPECT_EQ(image.slice(3, 0, 5, 2).clone().strides(), Ints({36, 1, 9, 3}));
  EXPECT_EQ(image.to(int8).strides(), Ints({60, 1, 15, 3}));
  EXPECT_EQ(image.contiguous().strides(), Ints({60, 20, 5, 1}));
  EXPECT_EQ(columns.repeat({1, 1}).strides(), Ints({3, 1}));
  EXPECT_EQ(ones({2, 3, 4, 5}).clone(MemoryFormat::channels_last).strides(), image.strides());
}

TEST(Layout, NothingIsCopiedThatNeedNotBe) {
  const Tensor x = arange(6).view({2, 3});
  for (const Tensor& same : {x.to(int64), x.to(Device{}), x.contiguous(), x.reshape({-1})}) {
    EXPECT_EQ(same.data(), x.data());
  }
  EXPECT_NE(x.clone().data(), x.data());
  EXPECT_HOLDS(x.t().reshape({-1}), int64, 0, 3, 1, 4, 2, 5);
}

TEST(Layout, EmptyAndZeroDimTensorsWork) {
  EXPECT_EQ((ones({1, 0}) + ones({0, 1})).sizes(), Ints({0, 0}));
  EXPECT_EQ(ones({2, 3}).repeat({0, 2}).sizes(), Ints({0, 6}));
  EXPECT_EQ(dropout(ones({0, 4}).neg_().fill_(1).to(float16)).sizes(), Ints({0, 4}));
  const Tensor single = full({}, 3).mul_(2).clone().repeat({});
  EXPECT_EQ(single.dim(), 0);
  EXPECT_HOLDS(single.repeat({2}), int64, 6, 6);
}

TEST(Layout, DataNeedsNoAlignment) {
  std::vector<char> bytes(8 * 100 + 1);
  const Tensor odd = from_blob(bytes.data() + 1, {100}, float64);
  odd.copy_(arange(100)).add_(odd.slice(0, {}, {}, -1));
  double last = 0;
  std::memcpy(&last, &bytes[1 + 8 * 99], sizeof last);
  EXPECT_EQ(last, 99);
  EXPECT_TRUE(same_elements(odd, full({100}, 99, float64)));
}

TEST(Layout, WorksAtTheRankLimitAndRefusesMore) {
  Sizes sizes(max_rank, 1);
  sizes.front() = sizes.back() = 2;
  const Tensor x = arange(4).view(sizes);
  EXPECT_HOLDS(x + x.transpose(0, -1), int64, 0, 3, 3, 6);
  EXPECT_HOLDS(x.repeat(sizes).slice(0, 3), int64, 2, 3, 2, 3);
  EXPECT_ERROR(x.repeat(Sizes(33, 1)), ValueError, "33 dimensions are more than the limit of 32");
}

// PyTorch refuses most of these.
TEST(Overlap, InputsAreReadBeforeAnythingIsWritten) {
  const auto after = [](const std::function<void(const Tensor&)>& write) {
    Tensor x = arange(1, 5);
    write(x);
    return x;
  };
  EXPECT_HOLDS(after([](auto& x) { x += x; }), int64, 2, 4, 6, 8);
  EXPECT_HOLDS(after([](auto& x) { x.slice(0, 0, 4, 2) += x.slice(0, 1, 4, 2); }), int64, 3, 2, 7,
               4);
  EXPECT_HOLDS(after([](auto& x) { x.slice(0, 1) += x.slice(0, 0, 3); }), int64, 1, 3, 5, 7);
  EXPECT_HOLDS(after([](auto& x) { x -= x.select(0, 0); }), int64, 0, 1, 2, 3);
  EXPECT_HOLDS(after([](auto& x) { x.copy_(x.slice(0, {}, {}, -1)); }), int64, 4, 3, 2, 1);
  EXPECT_HOLDS(after([](auto& x) { x.view({2, 2}).copy_(x.view({2, 2}).t()); }), int64, 1, 3, 2, 4);
  EXPECT_HOLDS(after([](auto& x) { x.copy_(from_blob(x.data(), {4}, int32)); }), int64, 1, 0, 2, 0);
}

TEST(Overlap, IsCheckedOnWarmCallsToo) {
  for (const std::int64_t shift : {500, 0, 1, 499, 500, 1}) {
    const Tensor x = arange(1000);
    x.slice(0, shift, shift + 500).add_(x.slice(0, 0, 500));
    EXPECT_TRUE(same_elements(x.slice(0, shift, shift + 500), arange(shift, shift + 1000, 2)));
  }
}

TEST(Overlap, OfAnOutputWithItselfIsAnError) {
  EXPECT_ERROR(zeros({1}).expand({3}).copy_(ones({3})), RuntimeError,
               "copy_: the output, of shape [3] and strides [0], overlaps itself");
  EXPECT_ERROR(zeros({1}).expand({3}).fill_(1), RuntimeError, "overlaps itself");
  EXPECT_ERROR(empty_strided({4, 3}, {2, 3}).neg_(), RuntimeError, "overlaps itself");
  EXPECT_HOLDS(empty_strided({3, 2}, {2, 3}).fill_(7), float32, 7, 7, 7, 7, 7, 7);
}

TEST(Out, WritesConvertsAndReplacesOnlyAnEmptyTensor) {
  const Tensor x = tensor({1, 2});
  const Tensor memory = zeros({4}, float64);
  Tensor out = memory.slice(0, 0, 4, 2);
  EXPECT_EQ(add_out(out, x, x, 2).data(), memory.data());
  EXPECT_HOLDS(memory, float64, 3, 0, 6, 0);
  EXPECT_HOLDS(sub_out(out, 5, x), float64, 4, 3);
  EXPECT_HOLDS(mul_out(out, out, x), float64, 4, 6);
  EXPECT_HOLDS(neg_out(out, out), float64, -4, -6);
  EXPECT_HOLDS(div_out(out, x, 3), float64, 1.0F / 3, 2.0F / 3);
  EXPECT_ERROR(neg_out(out, x), TypeError, "dtype int64 cannot be written to an output of dtype");
  EXPECT_ERROR(add_out(out, ones({1}), 1), ValueError, "shape [1] does not fit an output of shape");
  Tensor fresh = empty({0}, int16);
  mul_out(fresh, x, x);
  EXPECT_HOLDS(fresh, int16, 1, 4);
}

TEST(Errors, NameTheOperatorAndTheValuesAndWriteNothing) {
  const Tensor x = tensor({1, 2}, uint8);
  const Tensor flags = tensor({true});
  EXPECT_ERROR(ones({3, 4}) + ones({5}), ValueError,
               "add: shapes [3, 4] and [5] do not broadcast (dimension 1: 4 vs 5)");
  EXPECT_ERROR(x.add_(0.5), TypeError, "add_: a result of dtype float32 cannot be written");
  EXPECT_ERROR(x.div_(x), TypeError, "div_: a result of dtype float32");
  EXPECT_ERROR(x.mul_(x.view({2, 1})), ValueError, "mul_: a result of shape [2, 2] does not fit");
  EXPECT_ERROR(x.sub_(x, 0.5), TypeError, "sub_: alpha is 0.5");
  EXPECT_ERROR(2 - flags, TypeError, "sub: bool is not supported");
  EXPECT_ERROR(-flags, TypeError, "neg: needs an integer or floating dtype, but was given bool");
  x.clone().fill_(3);
  EXPECT_ERROR(x.fill_(256), RuntimeError, "fill_: 256 is beyond the range of uint8");
  EXPECT_ERROR(x.fill_(x), ValueError, "fill_: the value must be a number or a 0-dim tensor");
  EXPECT_ERROR(x.repeat({}), ValueError, "repeat: repeats []");
  EXPECT_ERROR(x.repeat({-1}), ValueError, "repeat: repeats [-1]");
  EXPECT_ERROR(x.repeat({1LL << 62}), ValueError, "overflows");
  EXPECT_ERROR(x.repeat({1LL << 55}), MemoryError, "cannot allocate");
  const Tensor long_row = flags.expand({1LL << 40});
  EXPECT_ERROR(long_row + long_row.unsqueeze(1), ValueError, "overflows");
  EXPECT_ERROR(x.contiguous(MemoryFormat::channels_last), RuntimeError, "needs 4 dimensions");
  EXPECT_ERROR(x.to(Device{DeviceType::cuda, 99}), RuntimeError, "cuda:99 is not available");
  EXPECT_ERROR(x + Tensor(), ValueError, "undefined");
  EXPECT_ERROR(from_blob(x.data(), {2}, uint8, {.read_only = true}).slice(0, 1).neg_(),
               RuntimeError, "neg_: the output is read-only");
  EXPECT_HOLDS(x, uint8, 1, 2);
}

}  // namespace
}  // namespace ridgeline::test
