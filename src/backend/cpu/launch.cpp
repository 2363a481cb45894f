#include "backend/cpu/launch.h"

#include <alloca.h>

#include <utility>

#include "backend/cpu/call_list.h"
#include "backend/cpu/jit/compiler.h"
#include "backend/cpu/plan/tiles.h"
#include "core/interrupts.h"
#include "ir/queries.h"
#include "ridgeline/factories.h"

namespace ridgeline::cpu {
namespace {

using Addresses = boost::container::small_vector<std::uintptr_t, 16>;

/// A larger staging buffer is allocated, which takes longer but cannot overflow a thread's stack.
constexpr std::int64_t most_stack_bytes = 96 << 10;

std::int64_t trips(const Walk::Loop& loop, const Dims& extents) {
  return loop.axis ? loop.scale * extents[*loop.axis] : 1;
}

}  // namespace

/// Where each operand of one tile starts, and how far the tile reaches along each axis.
class LoopLaunch::Tile {
 public:
  Tile(const LoopLaunch& launch, const std::uintptr_t* addresses, std::uintptr_t staging)
      : launch_(launch),
        addresses_(addresses),
        corner_(launch.operand_count_ + 1, staging),
        extents_(sizes_of(launch.axes_)) {}

  /// Returns whether the extents stay as they were.
  bool move_to(std::int64_t position) {
    std::copy_n(addresses_, launch_.operand_count_, corner_.begin());
    bool same_extents = true;
    const std::int64_t* stride = launch_.tile_strides_.data();
    for (const std::int64_t d : launch_.visit_order_) {
      const Axis& axis = launch_.axes_[d];
      const std::int64_t index = position % axis.count;
      position /= axis.count;
      same_extents &= std::exchange(extents_[d], axis.extent(index)) == axis.extent(index);
      for (std::size_t k = 0; k < launch_.operand_count_; ++k) corner_[k] += index * *stride++;
    }
    return same_extents;
  }

  std::int64_t elements() const { return core::numel(extents_); }
  std::uintptr_t start_of(Walk::Place place) const { return corner_[place.operand] + place.offset; }

  /// Runs all but the last two loops around `visit(addresses, rows, columns)`. `cursor` follows the
  /// places' addresses.
  template <class Visit>
  void walk(const Loops& walk, const Visit& visit, std::uintptr_t cursor = 0) const {
    Addresses addresses;
    for (const Walk::Place place : walk.places) addresses.push_back(start_of(place));
    addresses.push_back(cursor);
    const std::int64_t rows = trips(walk.loops[walk.loops.size() - 2], extents_);
    const std::int64_t columns = trips(walk.loops.back(), extents_);
    from_loop(walk, 0, addresses, [&] { visit(addresses.data(), rows, columns); });
  }

 private:
  /// Leaves `addresses` as it found them.
  template <class Visit>
  void from_loop(const Loops& walk, std::size_t level, Addresses& addresses,
                 const Visit& visit) const {
    if (level + 2 == walk.loops.size()) return visit();
    const std::int64_t* const strides = &walk.outer_strides[level * walk.places.size()];
    const auto move = [&](std::int64_t distance) {
      for (std::size_t k = 0; k < walk.places.size(); ++k) addresses[k] += distance * strides[k];
    };
    const std::int64_t count = trips(walk.loops[level], extents_);
    for (std::int64_t i = 0; i < count; ++i, move(1)) from_loop(walk, level + 1, addresses, visit);
    move(-count);
  }

  const LoopLaunch& launch_;
  const std::uintptr_t* addresses_;
  Addresses corner_;  ///< the last is the staging buffer
  Dims extents_;
};

LoopLaunch::Loops::Loops(const Walk& walk, core::ArenaAllocator allocator)
    : loops(walk.loops.begin(), walk.loops.end(), allocator),
      places(walk.places.begin(), walk.places.end(), allocator),
      outer_strides(allocator),
      inner_strides(allocator) {
  const std::size_t outer_loops = loops.size() - 2;
  outer_strides.reserve(outer_loops * places.size());
  inner_strides.reserve(2 * places.size());
  for (const Dims& it : walk.strides)
    inner_strides.insert(inner_strides.end(), it.end() - 2, it.end());
  for (std::size_t level = 0; level < outer_loops; ++level) {
    for (const Dims& strides : walk.strides) outer_strides.push_back(strides[level]);
  }
}

LoopLaunch::CompiledNest::CompiledNest(const Nest& nest, core::ArenaAllocator allocator)
    : Loops(nest, allocator), code(code_for(nest.code)), reusable(nest.reusable) {
  inner_strides.insert(inner_strides.end(), nest.indexed.begin(), nest.indexed.end());
}

LoopLaunch::LoopLaunch(const LoopPlan& plan, core::ArenaAllocator allocator)
    : nests_(allocator),
      prefetches_(allocator),
      axes_(plan.axes.begin(), plan.axes.end(), allocator),
      visit_order_(plan.visit_order.begin(), plan.visit_order.end(), allocator),
      tile_strides_(allocator),
      operand_count_(plan.operands.size()),
      staging_bytes_(plan.staging_bytes),
      tile_count_(plan.tile_count),
      tiles_per_task_(plan.tiles_per_task),
      streaming_(plan.streams()) {
  tile_strides_.reserve(visit_order_.size() * operand_count_);
  for (const std::int64_t d : visit_order_) {
    for (const ir::Access& operand : plan.operands) {
      tile_strides_.push_back(axes_[d].tile * operand.strides[d] * operand.unit());
    }
  }
  nests_.reserve(plan.nests.size());
  for (const Nest& nest : plan.nests) {
    nests_.emplace_back(nest, allocator);
    takes_cursor_ |= nest.code.takes_cursor();
    instructions_ += static_cast<double>(ir::cost(nest.code.body) + nest.places.size());
  }
  for (const Prefetch& it : plan.prefetches)
    prefetches_.push_back(
        {{it, allocator}, plan.operands[it.places[0].operand].unit(), it.ends_only});
  if (plan.shortcut)
    shortcut_ = std::allocate_shared<LoopLaunch>(allocator, *plan.shortcut, allocator);
  const Dims sizes = sizes_of(axes_);
  instructions_ *= static_cast<double>(core::numel(sizes));
  if (tile_count_ == 1 && nests_.size() == 1 && !takes_cursor_)
    single_call_ = as_one_call(nests_.front(), sizes, allocator);
}

std::optional<backend::DirectCall> LoopLaunch::as_one_call(const CompiledNest& nest,
                                                           const Dims& sizes,
                                                           core::ArenaAllocator allocator) const {
  const std::span loops(nest.loops);
  const backend::DirectCall each{nest.code->function, nest.inner_strides.data(),
                                 trips(loops[loops.size() - 2], sizes), trips(loops.back(), sizes)};
  std::int64_t calls = 1;
  for (const Walk::Loop& loop : loops.first(loops.size() - 2)) calls *= trips(loop, sizes);
  if (calls == 1) return each;
  if (calls > CallList::most_calls || operand_count_ > CallList::most_operands) return std::nullopt;

  const std::span offsets(allocator.allocate_object<std::uintptr_t>(calls * operand_count_),
                          calls * operand_count_);
  const Addresses zeros(operand_count_, 0);
  auto next = offsets.begin();
  Tile whole(*this, zeros.data(), 0);
  whole.move_to(0);
  whole.walk(nest, [&](const std::uintptr_t* at, std::int64_t /*rows*/, std::int64_t /*columns*/) {
    next = std::copy_n(at, operand_count_, next);
  });
  return allocator.new_object<CallList>(CallList{each, operand_count_, offsets})->as_one_call();
}

void LoopLaunch::run(const backend::LaunchArguments& arguments) {
  const std::uintptr_t* const addresses = arguments.addresses;
  std::uint64_t* const words = arguments.words;
  if (takes_shortcut(addresses)) return shortcut_->run(arguments);
  if (tile_count_ == 1 && !streaming_) return run_here(addresses, words);
  core::interruptible_for(tile_count_, tiles_per_task_, instructions_ / tile_count_,
                          [=, this](std::int64_t begin, std::int64_t end) {
                            run_tiles(begin, end, addresses, words);
                            if (streaming_) finish_streaming();
                          });
}

void LoopLaunch::queue_prefetches(const Tile& tile, PrefetchQueue& queue) const {
  for (const Prefetched& walk : prefetches_) {
    tile.walk(walk, [&](const std::uintptr_t* at, std::int64_t rows, std::int64_t columns) {
      const std::int64_t reach = (columns - 1) * walk.inner_strides[1];
      const PrefetchQueue::Rows all{at[0] + std::min<std::int64_t>(reach, 0), rows,
                                    walk.inner_strides[0], std::abs(reach) + walk.item};
      walk.ends_only ? queue.add_ends(all) : queue.add(all);
    });
  }
}

void LoopLaunch::run_tiles(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                           std::uint64_t* words) const {
  constexpr std::uintptr_t line = cache_line_bytes;
  const Tensor large_staging =
      staging_bytes_ > most_stack_bytes ? empty({staging_bytes_}, DType::uint8) : Tensor();
  void* const room = large_staging.defined() ? large_staging.data() : alloca(staging_bytes_ + line);
  const std::uintptr_t staging = (reinterpret_cast<std::uintptr_t>(room) + line - 1) & -line;
  Tile tile(*this, addresses, staging);
  Addresses staged_from(nests_.size());  // The source of what each nest last staged.
  PrefetchQueue queue;

  for (std::int64_t position = begin; position < end; ++position) {
    const bool same_extents = tile.move_to(position) && position > begin;
    std::uintptr_t cursor = 0;
    if (takes_cursor_) {
      Tile next(*this, addresses, staging);
      next.move_to(std::min(position + 1, tile_count_ - 1));
      queue.clear();
      queue_prefetches(next, queue);
      const Walk::Place source = nests_.front().places[1];
      cursor = queue.start(next.start_of(source) - tile.start_of(source));
    }
    for (std::size_t p = 0; p < nests_.size(); ++p) {
      const CompiledNest& nest = nests_[p];
      if (nest.reusable) {
        const std::uintptr_t source = tile.start_of(nest.places[1]);
        if (std::exchange(staged_from[p], source) == source && same_extents) continue;
      }
      const auto call = [&](const std::uintptr_t* at, std::int64_t rows, std::int64_t columns) {
        nest.code->function(at, nest.inner_strides.data(), words, rows, columns);
      };
      tile.walk(nest, call, cursor);
    }
    queue.finish();
  }
}

}  // namespace ridgeline::cpu
