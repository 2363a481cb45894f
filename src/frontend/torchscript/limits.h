// The most that TorchScript text may hold. The reader refuses more as soon as it meets it.
#pragma once

#include <cstddef>

namespace ridgeline::torchscript {

inline constexpr std::size_t max_text_bytes = 64 << 20;
inline constexpr int max_block_depth = 64;
/// TorchScript's blocks count as nodes.
inline constexpr std::size_t max_nodes = 1'000'000;
inline constexpr std::size_t max_values = 1'000'000;
/// Of inputs, arguments, results, attributes, sizes, or a constant's numbers.
inline constexpr std::size_t max_list_length = 1 << 16;
/// In all those lists together.
inline constexpr std::size_t max_list_items = 1 << 23;

}  // namespace ridgeline::torchscript
