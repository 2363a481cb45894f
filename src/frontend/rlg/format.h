// A graph file is a header, the printed graph, the elements of each captured tensor, and a last
// word, without which a file that was cut short could pass for a whole one.
//
//   ridgeline graph 1
//   %0 = input x: float32[*, *]
//   %1 = captured0: float32[2]
//   %2 = mul(%0, %1)
//   return %2
//   captured0, crc32 2e3fa576:
//   AACAPwAAAEA=
//   end
//
// Every later release must read what this one writes.
#pragma once

#include <cstdint>

#include "frontend/torchscript/limits.h"

namespace ridgeline::rlg {

inline constexpr std::int64_t version = 1;

/// The graph, without its weights, has the limits of TorchScript.
using torchscript::max_block_depth, torchscript::max_list_items, torchscript::max_list_length,
    torchscript::max_text_bytes, torchscript::max_values;

/// Of constants.
inline constexpr int max_list_depth = 32;

/// A file is held in memory while it is read.
inline constexpr std::int64_t max_file_bytes = std::int64_t{4} << 30;
/// Of the memory between the elements of all weights, which takes no room in the file.
inline constexpr std::int64_t max_gap_bytes = 1 << 30;

}  // namespace ridgeline::rlg
