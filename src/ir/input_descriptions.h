// How users name and describe a graph's inputs, as in `x=float32[64,32]:[1,64]` and `lr=0.1`.
// Spaces may surround any part. What a size or a number may be is the caller's to say.
#pragma once

#include "ir/graph.h"

namespace ridgeline::ir {

/// PyTorch prints the input `x` as %x.1. This is `x`, or `x.1` if another input would be `x` too.
std::string short_name(std::span<const Input> inputs, std::size_t position);

struct Description {
  std::optional<std::size_t> position;  ///< of the input that it names, if it names one
  std::string value;
};
/// The name may be short or full. Throws ValueError if no input has it.
Description read_description(std::string_view text, std::span<const Input> inputs);

struct TensorDescription {
  DType dtype;
  std::vector<std::string> sizes;
  std::optional<Dims> strides{};
};
/// Absent if the value has no list of sizes. Throws ValueError.
std::optional<TensorDescription> read_tensor_description(std::string_view value,
                                                         const Input& declared);

}  // namespace ridgeline::ir
