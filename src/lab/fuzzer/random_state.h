// The draws of NumPy's legacy RandomState, which decide the Fuzzer's shapes and layouts.
#pragma once

#include <bit>
#include <cstdint>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace ridgeline::lab {

class RandomState {
 public:
  explicit RandomState(std::uint32_t seed) : engine_(seed) {}

  /// Uniform in [0, 1).
  double real() {
    const std::uint64_t high = engine_() >> 5;
    const std::uint64_t low = engine_() >> 6;
    return static_cast<double>(high << 26 | low) * 0x1p-53;
  }

  double real(double low, double high) { return low + (high - low) * real(); }

  /// Uniform in [0, limit].
  std::uint64_t up_to(std::uint64_t limit) {
    if (limit == 0) return 0;
    const std::uint64_t mask = UINT64_MAX >> std::countl_zero(limit);
    while (true) {
      std::uint64_t word = engine_();
      if (limit > UINT32_MAX) word = word << 32 | engine_();
      if ((word & mask) <= limit) return word & mask;
    }
  }

  std::vector<std::int64_t> permutation(std::size_t count) {
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = count; i-- > 1;) std::swap(order[i], order[up_to(i)]);
    return order;
  }

 private:
  std::mt19937 engine_;
};

}  // namespace ridgeline::lab
