// Groups that cannot share a loop may still share a pass over memory.
//
// A softmax is three groups, since each needs a whole row from the one before. But row by row they
// are independent, so they take turns on a few rows at a time. The input is then read from memory
// once, and what one group leaves for the next stays in a small scratch area in the cache.
#pragma once

#include <optional>
#include <vector>

#include "backend/cpu/plan/loop_plan.h"
#include "passes/fusion.h"

namespace ridgeline::cpu {

struct Band {
  /// Where one operand of a group lies for each block of rows.
  struct Operand {
    core::Dims strides;  ///< in the operand's offset units, one for each of the band's axes
    std::optional<std::int64_t> scratch_offset{};  ///< where the scratch stands in for its buffer
  };
  struct Member {
    std::vector<Operand> operands;
    std::optional<LoopPlan> short_block{};  ///< for the last block, if it has fewer rows
  };

  std::size_t first_group = 0;
  std::vector<Member> members{};  ///< one for each group from there on
  core::Dims outer_sizes{};       ///< the rows' outer axes, of which a block has one index each
  Axis rows{};                    ///< their innermost axis
  std::int64_t scratch_bytes = 0;
  std::int64_t blocks_per_task = 1;

  std::int64_t block_count() const { return core::numel(outer_sizes) * rows.count; }
};

struct Passes {
  std::vector<LoopPlan> loops;  ///< one for each group; in a band, for one block of rows
  std::vector<Band> bands;
};

/// Plans all loops. It may move a group ahead of others that it does not depend on.
Passes plan_passes(const ir::Trace& trace, std::vector<Group>& groups, passes::Fusion fusion,
                   const Hardware& hardware);

}  // namespace ridgeline::cpu
