// The errors that depend on a tensor's elements, and so are found by running code.
#pragma once

#include <cstdint>
#include <string_view>

namespace ridgeline::core {

enum class Fault : std::uint8_t {
  zero_divisor,
  index,       ///< `value` is no index into `size` elements
  mask_count,  ///< a mask selects `value` elements, and `size - 1` values are given for them
  overflow,    ///< `value` does not fit an integer dtype that ends at `size - 1`
};

/// Throws the fault's type of Error. Its message starts with `label`, and ends with `suffix`.
[[noreturn]] void raise(Fault fault, std::string_view label, std::int64_t value, std::int64_t size,
                        std::string_view suffix = "");

}  // namespace ridgeline::core
