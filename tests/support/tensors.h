// Tensors for tests: random layouts over guarded memory, and exact comparison.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "ridgeline/factories.h"

namespace ridgeline::test {

using Sizes = std::vector<std::int64_t>;

/// Those that PyTorch computes in.
inline constexpr std::array floating_dtypes = {DType::float16, DType::bfloat16, DType::float32,
                                               DType::float64};
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <class Items>
  auto pick(const Items& items) {
    return std::begin(items)[between(0, std::ssize(items) - 1)];
  }
  Sizes permutation(std::size_t count);

 private:
  std::mt19937_64 engine_;
};

/// A vector that touches an inaccessible page at one end, filled with ordinary and special values.
/// `slack` bytes of misalignment stand between it and that page.
Tensor guarded_vector(std::int64_t count, DType dtype, Random& random, int slack = 0);

/// A tensor and the whole of the memory that it is a view of.
struct Viewed {
  Tensor view;
  Tensor memory;
};

/// Permuted, stepped, reversed and, if `may_broadcast`, expanded at random, in guarded memory.
Viewed random_view(const Sizes& sizes, DType dtype, Random& random, bool may_broadcast);

/// Up to `max_rank` sizes, short and long, with about `max_count` elements at most.
Sizes random_sizes(Random& random, int max_rank, std::int64_t max_count);

std::string describe(const Tensor& tensor);

/// The elements in row-major order.
std::vector<double> values(const Tensor& tensor);

/// The same dtype, sizes and bits, NaN payloads aside.
testing::AssertionResult same_elements(const Tensor& actual, const Tensor& expected);
/// And the same strides.
testing::AssertionResult same_tensor(const Tensor& actual, const Tensor& expected);

/// NaN equals NaN here, and the zeros differ.
testing::AssertionResult holds(const Tensor& actual, DType dtype,
                               std::initializer_list<Scalar> expected);

/// Sets the thread count until it goes out of scope.
class ThreadCount {
 public:
  explicit ThreadCount(int count);
  ~ThreadCount();

 private:
  int previous_;
};

}  // namespace ridgeline::test

/// The tensor has that dtype, and those elements in row-major order.
#define EXPECT_HOLDS(tensor, type, ...) \
  EXPECT_TRUE(ridgeline::test::holds(tensor, DType::type, {__VA_ARGS__}))

/// The statement throws that type, with `text` in its message.
#define EXPECT_ERROR(statement, Type, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<Type>(testing::HasSubstr(text)))
