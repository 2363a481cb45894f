// The passes that one block runs.
#pragma once

#include <span>

#include "backend/cpu/plan/loop_plan.h"

namespace ridgeline::cpu {

/// An operand of the plan or a place in the stage, as a block sees it.
struct View {
  std::int32_t operand = -1;
  std::int64_t stage_offset = 0;
  DType dtype = DType::float32;
  bool counter = false;
  core::Dims strides;  ///< in elements, one for each axis
};

std::vector<View> views_of(std::span<const ir::Access> operands);

/// How many elements of `body` fill one vector register.
int full_lanes(const ir::Body& body, const Hardware& hardware);

/// The axes, from the greatest stride of `view` to the least.
core::Dims axes_by_stride(const View& view);

/// Runs `body` on `views`, the written ones first, in the memory order of the first.
Pass body_pass(ir::Body body, std::span<const View> views, std::span<const Axis> axes,
               const Hardware& hardware);

/// Runs a group that reduces along the last of the axes.
Pass reduce_pass(const Group& group, std::span<const View> views, std::span<const Axis> axes,
                 const Hardware& hardware);

/// Copies `from` to `to` by the fastest means that their layouts allow. They must not overlap.
Pass move_pass(const View& to, const View& from, std::span<const Axis> axes,
               const Hardware& hardware);

}  // namespace ridgeline::cpu
