// Makes it true that different buffers share no memory, which all later passes assume.
//
//   x[1:] += y, where y is x[:-1]      before: store x+4 <- load x+4, load y
//                                      after:  store x+4 <- load x+4, load x
#pragma once

#include <functional>
#include <vector>

#include "ir/program.h"

namespace ridgeline::passes {

/// The bytes that a program touches of an external buffer, or of several that overlap and are
/// reached through it.
struct Span {
  std::int32_t buffer;
  bool written;
  core::Extent bytes;        ///< from the buffer's first element
  std::int64_t address = 0;  ///< of that element, in the call at hand

  std::int64_t begin() const { return address + bytes.begin; }
  std::int64_t end() const { return address + bytes.end; }
};

/// A tensor that is reached through another, from which it starts `distance` bytes on.
struct Alias {
  std::int32_t buffer;
  std::int32_t through;
  std::int64_t distance;
};

/// How the memory of the caller's tensors lay when a plan was made. The plan serves the calls in
/// which each alias has its distance, and no written span overlaps another.
struct AliasGuards {
  std::vector<Span> spans{};  ///< none if there is nothing to check
  std::vector<Alias> aliases{};
};

/// Returns whether no written span overlaps another. It sorts the spans by address, which takes one
/// pass if they lie as in the call before.
bool sort_and_check_apart(std::span<Span> spans);

/// Finds the caller's tensors that overlap one that is written, and rewrites the statements to
/// reach them all through one buffer. `address_of` says where a tensor of the caller's starts.
AliasGuards merge_aliases(ir::Program& program,
                          const std::function<const void*(ir::Origin)>& address_of);

}  // namespace ridgeline::passes
