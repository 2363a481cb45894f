// Walks through main memory whose order no hardware prefetcher can follow, as in a permutation.
//
// Each tile is then prefetched while the one before is worked on, so its runs may be as short as a
// cache line or two. The output is assembled in the staging buffer, and drained from there by whole
// cache lines.
#pragma once

#include "backend/cpu/plan/nests.h"

namespace ridgeline::cpu {

/// Whether a walk in the output's order would jump about in a large operand. `axes` are in that
/// order.
bool is_out_of_order(const ir::Access& access, std::span<const Axis> axes,
                     const Hardware& hardware);

/// Cuts the plan's axes into tiles, which grow from `start`, and orders them.
void cut_pipelined_tiles(LoopPlan& plan, Dims start, bool is_copy, const Hardware& hardware);

/// A plan that streams a copy straight to an output that starts on a cache line, if all its rows
/// are then whole lines, and it moves dense rows or is a transpose. `plan` has tiles but no nests.
std::shared_ptr<const LoopPlan> streaming_copy(LoopPlan plan, const Hardware& hardware);

/// Has the plan's nests, of which the last is its drain, prefetch the next tile.
void add_prefetches(LoopPlan& plan, const Hardware& hardware);

}  // namespace ridgeline::cpu
