// Copies of a case's operands that an implementation cannot tell from the originals.
#pragma once

#include <cstdint>
#include <vector>

#include "core/machine.h"
#include "lab/cases/elements.h"
#include "ridgeline/lab/case.h"

namespace ridgeline::lab {

/// Around an operand that is checked: room for an unrolled vector loop that overruns its tail.
inline constexpr std::int64_t margin_bytes = 1024;
inline constexpr std::uint8_t margin_pattern = 0xDB;

/// An uninitialised uint8 vector.
Tensor aligned_bytes(std::int64_t count, std::int64_t alignment, Device device = {});

/// So many copies of a working set that each has left all the threads' caches before its next turn,
/// as far as a quarter of the memory allows.
std::int64_t cold_copies(std::int64_t working_set_bytes, int threads,
                         const core::Machine& machine = core::machine());

/// The copies of a working set to use in turn on the current threads: one if warm. They are
/// shuffled, so that no prefetcher runs on into the next.
std::vector<std::int64_t> rotation_order(std::int64_t working_set_bytes, CacheState cache);

/// Each copy has the operands' strides, their alignment within a cache line and their overlaps.
struct OperandCopies {
  /// The bytes that hold them all, with margins of a fixed pattern around each operand.
  Tensor memory;
  std::vector<std::vector<Tensor>> copies;
};

OperandCopies copy_operands(Tensors operands, std::int64_t count, std::int64_t margin,
                            Device device = {});

/// One such copy on the CPU, with no margins.
std::vector<Tensor> host_copy(Tensors operands);

/// The view of `to` that `tensor` is of `from`. Those two are vectors of bytes.
Tensor same_view_of(const Tensor& tensor, const Tensor& from, const Tensor& to);

}  // namespace ridgeline::lab
