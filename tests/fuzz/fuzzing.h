// What the fuzzers and their mutators share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>

/// libFuzzer's own mutations, of bytes.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

namespace ridgeline::test {

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Makes `text` the mutated input and returns its size. If it does not fit, mutates bytes instead.
inline std::size_t replace_input(std::string_view text, std::uint8_t* data, std::size_t size,
                                 std::size_t capacity) {
  if (text.size() > capacity) return LLVMFuzzerMutate(data, size, capacity);
  std::ranges::copy(text, data);
  return text.size();
}

/// Ends the process, and libFuzzer saves the input.
inline void require(bool holds, std::string_view message) {
  if (holds) return;
  std::cerr << "fault: " << message << '\n';
  std::abort();
}

}  // namespace ridgeline::test
