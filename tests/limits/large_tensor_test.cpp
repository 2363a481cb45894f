// Tensors of more than 2^31 elements. Each test needs up to 7 GiB.

#include <cmath>
#include <cstring>

#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

/// A prime, so that an index that has lost a high bit lands on another value.
constexpr std::int64_t period = 251;
constexpr std::int64_t periods = (1LL << 31) / period + 1000;
constexpr std::int64_t count = period * periods;

/// Byte i is i % period * factor. No operator makes it.
Tensor pattern(std::int64_t length, int factor = 1) {
  Tensor result = empty({length}, DType::uint8);
  auto* const bytes = result.data<std::uint8_t>();
  for (std::int64_t i = 0; i < period; ++i) bytes[i] = i * factor;
  for (std::int64_t done = period; done < length; done *= 2) {
    std::memcpy(bytes + done, bytes, std::min(done, length - done));
  }
  return result;
}

/// Whether the dense tensor has `count` bytes, and they repeat those of `first`.
bool repeats(const Tensor& tensor, const Tensor& first) {
  const auto* const bytes = tensor.data<std::uint8_t>();
  return tensor.numel() == count && std::memcmp(bytes, first.data(), first.numel()) == 0 &&
         std::memcmp(bytes, bytes + first.numel(), count - first.numel()) == 0;
}

TEST(LargeTensor, Add) {
  const Tensor x = pattern(count);
  EXPECT_TRUE(repeats(x + pattern(count, 2), pattern(period, 3)));
  EXPECT_TRUE(repeats(x.add_(x), pattern(period, 2)));
}

TEST(LargeTensor, CopyInOrderAndReversed) {
  const Tensor source = pattern(count);
  const Tensor target = zeros({count}, DType::uint8);
  EXPECT_TRUE(repeats(target.copy_(source), pattern(period)));
  target.copy_(source.slice(0, {}, {}, -1));
  EXPECT_TRUE(repeats(target, pattern(period).slice(0, {}, {}, -1).contiguous()));
}

TEST(LargeTensor, CopyTransposed) {
  const Tensor target = zeros({period, periods}, DType::uint8);
  target.copy_(pattern(count).view({periods, period}).t());
  for (std::int64_t row = 0; row < period; ++row) {
    const std::vector<std::uint8_t> expected(periods, row);
    ASSERT_EQ(std::memcmp(target.select(0, row).data(), expected.data(), periods), 0) << row;
  }
}

TEST(LargeTensor, AStrideBeyond31Bits) {
  constexpr std::int64_t stride = (1LL << 31) + 5;
  EXPECT_HOLDS(pattern(count).slice(0, 1, {}, stride) + 1, uint8, 2, (1 + stride) % period + 1);
}

TEST(LargeTensor, Repeat) {
  EXPECT_TRUE(repeats(pattern(period).repeat({periods}), pattern(period)));
}

TEST(LargeTensor, Sum) {
  const Tensor x = pattern(count);
  EXPECT_HOLDS(sum(x), int64, periods * (period * (period - 1) / 2));
  EXPECT_TRUE(same_elements(sum(x.view({periods, period}), 0), arange(period) * periods));
  x.data<std::uint8_t>()[count - 7] = 255;
  EXPECT_HOLDS(argmax(x), int64, count - 7);
}

TEST(LargeTensor, Dropout) {
  constexpr std::uint64_t seed = 42;
  const Tensor x = ones({count}, DType::bfloat16);
  Generator generator(seed);
  operator_kernel("dropout_").run({x, 0.5, true}, generator);
  EXPECT_EQ(generator.offset(), count);

  constexpr std::int64_t width = 4096;
  for (const std::int64_t start : Sizes{0, (1LL << 30) - 9, (1LL << 31) - 9, count - width}) {
    Generator shard(seed, start);
    EXPECT_TRUE(same_elements(x.slice(0, start, start + width),
                              dropout(ones({width}, DType::bfloat16), 0.5, true, shard)))
        << start;
  }
  // Each element is 0 or 2, so their sum has a standard deviation of the count's root.
  const Kernel total = fuse([](auto& a) { return sum(a.to(DType::float64)); });
  EXPECT_NEAR(total(x).item().to_double(), count, 5 * std::sqrt(count));
}

}  // namespace
}  // namespace ridgeline::test
