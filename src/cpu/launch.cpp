#include "cpu/launch.h"

#include <alloca.h>

#include <algorithm>
#include <utility>

#include "cpu/code_cache.h"
#include "ridgeline/factories.h"
#include "ridgeline/threads.h"

namespace ridgeline::cpu {
namespace {

using graph::Dims;
using Addresses = boost::container::small_vector<std::uintptr_t, 16>;

constexpr std::int64_t most_stack_bytes = 96 << 10;

std::int64_t trips(const plan::Pass::Loop& loop, const Dims& extents) {
  return loop.axis < 0 ? 1 : loop.scale * extents[loop.axis];
}

/// One pass over one block.
struct PassRun {
  const plan::Pass& pass;
  const Dims& extents;
  LoopFunction function;
  const std::int64_t* strides;
  std::uint64_t* numbers;
  std::int64_t rows = trips(pass.loops[pass.loops.size() - 2], extents);
  std::int64_t columns = trips(pass.loops.back(), extents);

  /// Leaves `addresses` as it found them.
  void from_loop(std::size_t level, Addresses& addresses) const {
    if (level + 2 == pass.loops.size()) {
      function(addresses.data(), strides, numbers, rows, columns);
      return;
    }
    const auto move = [&](std::int64_t distance) {
      for (std::size_t k = 0; k < addresses.size(); ++k) {
        addresses[k] += distance * pass.slots[k].strides[level];
      }
    };
    const std::int64_t count = trips(pass.loops[level], extents);
    for (std::int64_t i = 0; i < count; ++i, move(1)) from_loop(level + 1, addresses);
    move(-count);
  }
};

}  // namespace

Launch::Launch(plan::LoopPlan plan) : plan_(std::move(plan)) {
  passes_.reserve(plan_.passes.size());
  for (const plan::Pass& pass : plan_.passes) {
    CompiledPass& compiled = passes_.emplace_back(CompiledPass{code_for(pass.code), {}});
    compiled.strides.reserve(2 * pass.slots.size());
    for (const plan::Pass::Slot& slot : pass.slots) {
      compiled.strides.insert(compiled.strides.end(), slot.strides.end() - 2, slot.strides.end());
    }
  }
  const std::vector<plan::Pass::Loop>& loops = plan_.passes.front().loops;
  if (plan_.block_count == 1 && passes_.size() == 1 && loops.size() == 2) {
    Dims sizes;
    for (const plan::Axis& axis : plan_.axes) sizes.push_back(axis.size);
    single_call_ = {passes_.front().code->function, passes_.front().strides.data(),
                    trips(loops[0], sizes), trips(loops[1], sizes)};
  }
}

void Launch::run(const std::uintptr_t* addresses, std::uint64_t* numbers) const {
  if (plan_.block_count == 1 && !plan_.streaming) return run_here(addresses, numbers);
  parallel_for(plan_.block_count, plan_.blocks_per_task,
               [=, this](std::int64_t begin, std::int64_t end) {
                 run_blocks(begin, end, addresses, numbers);
                 if (plan_.streaming) finish_streaming();
               });
}

void Launch::run_blocks(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                        std::uint64_t* numbers) const {
  constexpr std::uintptr_t line = plan::cache_line_bytes;
  const Tensor large_stage =
      plan_.stage_bytes > most_stack_bytes ? empty({plan_.stage_bytes}, DType::uint8) : Tensor();
  void* const room = large_stage.defined() ? large_stage.data() : alloca(plan_.stage_bytes + line);
  const std::uintptr_t stage = (reinterpret_cast<std::uintptr_t>(room) + line - 1) & -line;
  Dims extents;
  for (const plan::Axis& axis : plan_.axes) extents.push_back(axis.size);
  Addresses corner;
  Addresses slots;
  Addresses staged_from(passes_.size());

  for (std::int64_t block = begin; block < end; ++block) {
    corner.assign(addresses, addresses + plan_.operands.size());
    bool same_extents = block > begin;
    std::int64_t rest = block;
    for (const std::int64_t d : plan_.visit_order) {
      const plan::Axis& axis = plan_.axes[d];
      const std::int64_t index = rest % axis.count;
      rest /= axis.count;
      same_extents &= std::exchange(extents[d], axis.extent(index)) == axis.extent(index);
      for (std::size_t k = 0; k < corner.size(); ++k) {
        const graph::Access& operand = plan_.operands[k];
        corner[k] += index * axis.block * operand.strides[d] * operand.unit();
      }
    }
    for (std::size_t p = 0; p < passes_.size(); ++p) {
      const plan::Pass& pass = plan_.passes[p];
      slots.clear();
      for (const plan::Pass::Slot& slot : pass.slots) {
        slots.push_back(slot.operand >= 0 ? corner[slot.operand] : stage + slot.stage_offset);
      }
      if (pass.reusable && std::exchange(staged_from[p], slots[1]) == slots[1] && same_extents) {
        continue;
      }
      PassRun{pass, extents, passes_[p].code->function, passes_[p].strides.data(), numbers}
          .from_loop(0, slots);
    }
  }
}

}  // namespace ridgeline::cpu
