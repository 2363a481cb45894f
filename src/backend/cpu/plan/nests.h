// Choosing the loops and the compiled function that run over one tile.
#pragma once

#include "backend/cpu/plan/loop_plan.h"

namespace ridgeline::cpu {

/// An operand of the plan or a part of the staging buffer, as one tile sees it.
struct TileOperand {
  Nest::Place place;
  DType dtype;
  bool is_counted;
  Dims strides;  ///< in elements, one for each axis
  std::optional<ir::Indexed> indexed{};
};

std::vector<TileOperand> tile_operands(const ir::Accesses& operands);

/// How many elements fill a vector register, going by the widest value that the body computes.
int full_lanes(std::span<const ir::Instruction> body, const Hardware& hardware);

/// The axes, from the operand's greatest stride to its least.
Dims axes_by_stride(const TileOperand& operand);

/// Runs `body` on `operands`, the written ones first, in the memory order of the first.
Nest pointwise_nest(ir::Body body, std::span<const TileOperand> operands,
                    std::span<const Axis> axes, const Hardware& hardware);

/// Runs a statement that scatters, with a loop for each of the axes in `order`, outermost first.
Nest scatter_nest(const ir::Statement& statement, std::span<const TileOperand> operands,
                  std::span<const Axis> axes, Ints order, const Hardware& hardware);

/// Runs a statement that reduces or scans along the last of the axes.
Nest reduction_nest(const ir::Statement& statement, std::span<const TileOperand> operands,
                    std::span<const Axis> axes, const Hardware& hardware);

/// Walks `operands` in the memory order of the first.
Walk walk_over(std::span<const TileOperand> operands, std::span<const Axis> axes);

/// Streams `from` to `to`, in the order of `from`. The rows of both must be dense.
Nest drain_nest(const TileOperand& to, const TileOperand& from, std::span<const Axis> axes);

/// Copies `from` to `to` by the fastest means that their layouts allow. They must not overlap.
Nest copy_nest(const TileOperand& to, const TileOperand& from, std::span<const Axis> axes,
               const Hardware& hardware);

/// The same for operands in the caches, if that is faster than going through the staging buffer.
std::optional<Nest> unstaged_copy_nest(const TileOperand& to, const TileOperand& from,
                                       std::span<const Axis> axes, const Hardware& hardware);

/// Elements up to this far apart are always picked out of whole vectors.
inline constexpr std::int64_t longest_shuffled_step = 4;

/// Whether short rows lie so close together that a copy picks several out of each vector.
bool can_pack(std::int64_t columns, std::int64_t row_stride, std::int64_t column_stride);

}  // namespace ridgeline::cpu
