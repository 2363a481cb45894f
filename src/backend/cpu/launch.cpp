#include "backend/cpu/launch.h"

#include <alloca.h>

#include <algorithm>
#include <utility>

#include "backend/cpu/jit/code_cache.h"
#include "core/interrupts.h"
#include "ridgeline/factories.h"

namespace ridgeline::cpu {
namespace {

using core::Dims;
using Addresses = boost::container::small_vector<std::uintptr_t, 16>;

constexpr std::int64_t most_stack_bytes = 96 << 10;

std::int64_t trips(const Pass::Loop& loop, const Dims& extents) {
  return loop.axis < 0 ? 1 : loop.scale * extents[loop.axis];
}

}  // namespace

/// One pass over one block.
struct Launch::PassRun {
  const Pass& pass;
  const Dims& extents;
  std::uint64_t* numbers;
  std::int64_t rows = trips(pass.loops[pass.loops.size() - 2], extents);
  std::int64_t columns = trips(pass.loops.back(), extents);

  /// Leaves `addresses` as it found them.
  void from_loop(std::size_t level, Addresses& addresses) const {
    if (level + 2 == pass.loops.size()) {
      pass.code->function(addresses.data(), pass.code_strides.data(), numbers, rows, columns);
      return;
    }
    const std::int64_t* const strides = &pass.outer_strides[level * addresses.size()];
    const auto move = [&](std::int64_t distance) {
      for (std::size_t k = 0; k < addresses.size(); ++k) addresses[k] += distance * strides[k];
    };
    const std::int64_t count = trips(pass.loops[level], extents);
    for (std::int64_t i = 0; i < count; ++i, move(1)) from_loop(level + 1, addresses);
    move(-count);
  }
};

Launch::Pass::Pass(const cpu::Pass& pass, core::ArenaAllocator allocator)
    : code(code_for(pass.code)),
      reusable(pass.reusable),
      loops(pass.loops.begin(), pass.loops.end(), allocator),
      slots(allocator),
      outer_strides(allocator),
      code_strides(allocator) {
  const std::size_t outer_loops = loops.size() - 2;
  slots.reserve(pass.slots.size());
  outer_strides.reserve(outer_loops * pass.slots.size());
  code_strides.reserve(2 * pass.slots.size());
  for (const cpu::Pass::Slot& slot : pass.slots) {
    slots.push_back({slot.operand, slot.stage_offset});
    code_strides.insert(code_strides.end(), slot.strides.end() - 2, slot.strides.end());
  }
  for (std::size_t level = 0; level < outer_loops; ++level) {
    for (const cpu::Pass::Slot& slot : pass.slots) outer_strides.push_back(slot.strides[level]);
  }
}

Launch::Launch(const LoopPlan& plan, core::ArenaAllocator allocator)
    : passes_(allocator),
      axes_(plan.axes.begin(), plan.axes.end(), allocator),
      visit_order_(plan.visit_order.begin(), plan.visit_order.end(), allocator),
      block_strides_(allocator),
      operand_count_(plan.operands.size()),
      stage_bytes_(plan.stage_bytes),
      block_count_(plan.block_count),
      blocks_per_task_(plan.blocks_per_task),
      streaming_(plan.streaming) {
  block_strides_.reserve(visit_order_.size() * operand_count_);
  for (const std::int64_t d : visit_order_) {
    for (const ir::Access& operand : plan.operands) {
      block_strides_.push_back(axes_[d].block * operand.strides[d] * operand.unit());
    }
  }
  passes_.reserve(plan.passes.size());
  for (const cpu::Pass& pass : plan.passes) {
    passes_.emplace_back(pass, allocator);
    instructions_ += static_cast<double>(ir::cost(pass.code.body) + pass.slots.size());
  }
  Dims sizes;
  for (const Axis& axis : axes_) sizes.push_back(axis.size);
  instructions_ *= static_cast<double>(core::numel(sizes));
  const Pass& first = passes_.front();
  if (block_count_ == 1 && passes_.size() == 1 && first.loops.size() == 2) {
    single_call_ = {first.code->function, first.code_strides.data(), trips(first.loops[0], sizes),
                    trips(first.loops[1], sizes)};
  }
}

void Launch::run(const std::uintptr_t* addresses, std::uint64_t* numbers) const {
  if (block_count_ == 1 && !streaming_) return run_here(addresses, numbers);
  core::interruptible_for(block_count_, blocks_per_task_, instructions_ / block_count_,
                          [=, this](std::int64_t begin, std::int64_t end) {
                            run_blocks(begin, end, addresses, numbers);
                            if (streaming_) finish_streaming();
                          });
}

void Launch::run_blocks(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                        std::uint64_t* numbers) const {
  constexpr std::uintptr_t line = cache_line_bytes;
  const Tensor large_stage =
      stage_bytes_ > most_stack_bytes ? empty({stage_bytes_}, DType::uint8) : Tensor();
  void* const room = large_stage.defined() ? large_stage.data() : alloca(stage_bytes_ + line);
  const std::uintptr_t stage = (reinterpret_cast<std::uintptr_t>(room) + line - 1) & -line;
  Dims extents;
  for (const Axis& axis : axes_) extents.push_back(axis.size);
  Addresses corner;
  Addresses slots;
  Addresses staged_from(passes_.size());

  for (std::int64_t block = begin; block < end; ++block) {
    corner.assign(addresses, addresses + operand_count_);
    bool same_extents = block > begin;
    std::int64_t rest = block;
    const std::int64_t* stride = block_strides_.data();
    for (const std::int64_t d : visit_order_) {
      const Axis& axis = axes_[d];
      const std::int64_t index = rest % axis.count;
      rest /= axis.count;
      same_extents &= std::exchange(extents[d], axis.extent(index)) == axis.extent(index);
      for (std::uintptr_t& address : corner) address += index * *stride++;
    }
    for (std::size_t p = 0; p < passes_.size(); ++p) {
      const Pass& pass = passes_[p];
      slots.clear();
      for (const Pass::Slot& slot : pass.slots) {
        slots.push_back(slot.operand >= 0 ? corner[slot.operand] : stage + slot.stage_offset);
      }
      if (pass.reusable && std::exchange(staged_from[p], slots[1]) == slots[1] && same_extents) {
        continue;
      }
      PassRun{pass, extents, numbers}.from_loop(0, slots);
    }
  }
}

}  // namespace ridgeline::cpu
