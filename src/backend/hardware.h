// The machine that back ends plan for.
#pragma once

#include <array>
#include <cstdint>

namespace ridgeline::backend {

/// What a GPU's kernels are planned for. Tests lower it, to reach every path with small tensors.
struct GridLimits {
  /// Indices have 32 bits up to here, which leaves room for a block's idle threads.
  std::int64_t narrow_elements = (std::int64_t{1} << 31) - (1 << 16);
};

struct Hardware {
  int vector_bytes = 0;
  std::int64_t l1_bytes = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t last_level_bytes = 0;
  int processors = 1;
  GridLimits grid{};
};

/// How an operand moves from one column to the next.
enum class Stepping : std::uint8_t {
  unit,
  fixed,
  reversed,
  by2,
  by3,
  by4,
  by5,
  by6,
  by7,
  by8,
  back2,
  back3,
  back4,
  any
};

/// For every stepping but `any`.
inline constexpr std::array<std::int64_t, 13> steps_in_elements = {1, 0, -1, 2,  3,  4, 5,
                                                                   6, 7, 8,  -2, -3, -4};
constexpr std::int64_t elements_per_step(Stepping stepping) {
  return steps_in_elements.at(static_cast<std::size_t>(stepping));
}

}  // namespace ridgeline::backend
