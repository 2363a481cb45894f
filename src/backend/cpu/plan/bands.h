// A band runs several statements on a few rows at a time.
//
// A softmax is three statements, since each needs a whole row from the one before. But the rows are
// independent, so the statements take turns on each tile of rows. The input is then read from
// memory once, and what one statement leaves for the next stays in a scratch buffer in the cache.
#pragma once

#include "backend/cpu/plan/loop_plan.h"
#include "passes/fusion.h"

namespace ridgeline::cpu {

struct Band {
  /// Where one operand of a statement lies for each tile.
  struct Operand {
    Dims strides;  ///< in the units of its offset: one for each outer axis, and one for the rows
    std::optional<std::int64_t> scratch_offset{};  ///< if the scratch stands in for its buffer
  };
  struct Member {
    std::vector<Operand> operands{};
    LoopPlan whole{};                ///< for one tile
    std::optional<LoopPlan> last{};  ///< for the last tile, if it has fewer rows
    std::size_t word_count = 0;
  };

  std::vector<Member> members{};  ///< one for each statement
  Dims outer_sizes{};             ///< the rows' outer axes, of which a tile has one index each
  Axis rows{};                    ///< their innermost axis
  std::int64_t scratch_bytes = 0;
  std::int64_t tiles_per_task = 1;

  std::int64_t tile_count() const { return core::numel(outer_sizes) * rows.count; }
};

/// What one launch runs.
struct Work {
  std::span<const ir::Statement> statements;
  std::variant<LoopPlan, Band> plan;
  std::string_view why_it_ends;
};

/// Plans all statements, after fusing them by rows.
std::vector<Work> plan_program(ir::Program& program, passes::Fusion fusion,
                               const Hardware& hardware);

}  // namespace ridgeline::cpu
