// The elements of captured tensors, as lines of base64 with a checksum.
//
// They are little-endian, and in the order of the tensor's strides, from the smallest in magnitude.
// The gaps between them are left out, and so are the repeats along a stride of 0. A loaded weight
// has the very strides that were saved, since those decide the order of sums.
#pragma once

#include "core/files.h"
#include "core/layout.h"
#include "frontend/scanner.h"
#include "ridgeline/tensor.h"

namespace ridgeline::rlg {

/// A captured tensor as the graph declares it.
struct Weight {
  DType dtype;
  Layout layout;
  Device device{};

  /// Of the elements that the file holds. Throws ValueError if no tensor has this layout.
  std::int64_t stored_bytes() const;
  /// Of the memory that it needs beyond that.
  std::int64_t gap_bytes() const;
};

/// The most text that `write_weight` gives for this many bytes.
std::int64_t text_bytes(std::int64_t stored_bytes);

void write_weight(std::size_t position, const Tensor& tensor, const core::Sink& sink);

/// The result is on the host.
Tensor read_weight(std::size_t position, const Weight& weight, frontend::Scanner& scanner);

}  // namespace ridgeline::rlg
