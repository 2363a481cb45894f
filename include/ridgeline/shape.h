// Lists of sizes and strides, and the memory orders that have names.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace ridgeline {

/// The most dimensions that a tensor may have.
inline constexpr int max_rank = 32;

/// A borrowed list of integers. Write `{2, 3}`, or pass any contiguous container of int64_t.
class Ints : public std::span<const std::int64_t> {
 public:
  constexpr Ints() = default;
  constexpr Ints(const std::initializer_list<std::int64_t>& values)
      : span(values.begin(), values.size()) {}
  template <class Container>
    requires std::convertible_to<decltype(std::declval<const Container&>().data()),
                                 const std::int64_t*>
  constexpr Ints(const Container& values) : span(values.data(), values.size()) {}

  std::vector<std::int64_t> to_vector() const { return {begin(), end()}; }

  friend bool operator==(Ints a, Ints b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
};

/// "[2, 3]".
std::string to_string(Ints values);

/// PyTorch's memory formats. `preserve` keeps the order of the input's dimensions in memory.
enum class MemoryFormat : std::uint8_t { contiguous, preserve, channels_last, channels_last_3d };

}  // namespace ridgeline
