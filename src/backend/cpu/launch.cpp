#include "backend/cpu/launch.h"

#include <alloca.h>

#include <utility>

#include "backend/cpu/jit/compiler.h"
#include "core/interrupts.h"
#include "ir/queries.h"
#include "ridgeline/factories.h"

namespace ridgeline::cpu {
namespace {

using Addresses = boost::container::small_vector<std::uintptr_t, 16>;

/// A larger staging buffer is allocated, which takes longer but cannot overflow a thread's stack.
constexpr std::int64_t most_stack_bytes = 96 << 10;

std::int64_t trips(const Nest::Loop& loop, const Dims& extents) {
  return loop.axis ? loop.scale * extents[*loop.axis] : 1;
}

}  // namespace

/// One nest over one tile.
struct LoopLaunch::NestRun {
  const CompiledNest& nest;
  const Dims& extents;
  std::uint64_t* words;
  std::int64_t rows = trips(nest.loops[nest.loops.size() - 2], extents);
  std::int64_t columns = trips(nest.loops.back(), extents);

  /// Leaves `addresses` as it found them.
  void from_loop(std::size_t level, Addresses& addresses) const {
    if (level + 2 == nest.loops.size()) {
      nest.code->function(addresses.data(), nest.code_strides.data(), words, rows, columns);
      return;
    }
    const std::int64_t* const strides = &nest.outer_strides[level * addresses.size()];
    const auto move = [&](std::int64_t distance) {
      for (std::size_t k = 0; k < addresses.size(); ++k) addresses[k] += distance * strides[k];
    };
    const std::int64_t count = trips(nest.loops[level], extents);
    for (std::int64_t i = 0; i < count; ++i, move(1)) from_loop(level + 1, addresses);
    move(-count);
  }
};

LoopLaunch::CompiledNest::CompiledNest(const Nest& nest, core::ArenaAllocator allocator)
    : code(code_for(nest.code)),
      reusable(nest.reusable),
      loops(nest.loops.begin(), nest.loops.end(), allocator),
      places(nest.places.begin(), nest.places.end(), allocator),
      outer_strides(allocator),
      code_strides(allocator) {
  const std::size_t outer_loops = loops.size() - 2;
  outer_strides.reserve(outer_loops * places.size());
  code_strides.reserve(2 * places.size() + nest.indexed.size());
  for (const Dims& it : nest.strides)
    code_strides.insert(code_strides.end(), it.end() - 2, it.end());
  code_strides.insert(code_strides.end(), nest.indexed.begin(), nest.indexed.end());
  for (std::size_t level = 0; level < outer_loops; ++level) {
    for (const Dims& strides : nest.strides) outer_strides.push_back(strides[level]);
  }
}

LoopLaunch::LoopLaunch(const LoopPlan& plan, core::ArenaAllocator allocator)
    : nests_(allocator),
      axes_(plan.axes.begin(), plan.axes.end(), allocator),
      visit_order_(plan.visit_order.begin(), plan.visit_order.end(), allocator),
      tile_strides_(allocator),
      operand_count_(plan.operands.size()),
      staging_bytes_(plan.staging_bytes),
      tile_count_(plan.tile_count),
      tiles_per_task_(plan.tiles_per_task),
      streaming_(plan.streaming) {
  tile_strides_.reserve(visit_order_.size() * operand_count_);
  for (const std::int64_t d : visit_order_) {
    for (const ir::Access& operand : plan.operands) {
      tile_strides_.push_back(axes_[d].tile * operand.strides[d] * operand.unit());
    }
  }
  nests_.reserve(plan.nests.size());
  for (const Nest& nest : plan.nests) {
    nests_.emplace_back(nest, allocator);
    instructions_ += static_cast<double>(ir::cost(nest.code.body) + nest.places.size());
  }
  Dims sizes;
  for (const Axis& axis : axes_) sizes.push_back(axis.size);
  instructions_ *= static_cast<double>(core::numel(sizes));
  const CompiledNest& first = nests_.front();
  if (tile_count_ == 1 && nests_.size() == 1 && first.loops.size() == 2) {
    single_call_ = {first.code->function, first.code_strides.data(), trips(first.loops[0], sizes),
                    trips(first.loops[1], sizes)};
  }
}

void LoopLaunch::run(const backend::LaunchArguments& arguments) {
  const std::uintptr_t* const addresses = arguments.addresses;
  std::uint64_t* const words = arguments.words;
  if (tile_count_ == 1 && !streaming_) return run_here(addresses, words);
  core::interruptible_for(tile_count_, tiles_per_task_, instructions_ / tile_count_,
                          [=, this](std::int64_t begin, std::int64_t end) {
                            run_tiles(begin, end, addresses, words);
                            if (streaming_) finish_streaming();
                          });
}

void LoopLaunch::run_tiles(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                           std::uint64_t* words) const {
  constexpr std::uintptr_t line = cache_line_bytes;
  const Tensor large_staging =
      staging_bytes_ > most_stack_bytes ? empty({staging_bytes_}, DType::uint8) : Tensor();
  void* const room = large_staging.defined() ? large_staging.data() : alloca(staging_bytes_ + line);
  const std::uintptr_t staging = (reinterpret_cast<std::uintptr_t>(room) + line - 1) & -line;
  Dims extents;
  for (const Axis& axis : axes_) extents.push_back(axis.size);
  Addresses corner;
  Addresses starts;
  Addresses staged_from(nests_.size());  // The source of what each nest last staged.

  for (std::int64_t tile = begin; tile < end; ++tile) {
    corner.assign(addresses, addresses + operand_count_);
    bool same_extents = tile > begin;
    std::int64_t rest = tile;
    const std::int64_t* stride = tile_strides_.data();
    for (const std::int64_t d : visit_order_) {
      const Axis& axis = axes_[d];
      const std::int64_t index = rest % axis.count;
      rest /= axis.count;
      same_extents &= std::exchange(extents[d], axis.extent(index)) == axis.extent(index);
      for (std::uintptr_t& address : corner) address += index * *stride++;
    }
    corner.push_back(staging);
    for (std::size_t p = 0; p < nests_.size(); ++p) {
      const CompiledNest& nest = nests_[p];
      starts.clear();
      for (const auto& [operand, offset] : nest.places) starts.push_back(corner[operand] + offset);
      if (nest.reusable && std::exchange(staged_from[p], starts[1]) == starts[1] && same_extents) {
        continue;
      }
      NestRun{nest, extents, words}.from_loop(0, starts);
    }
  }
}

}  // namespace ridgeline::cpu
