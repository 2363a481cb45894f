// Running a loop plan: tiles over threads, and in each tile the nests' outer loops.
#pragma once

#include "backend/backend.h"
#include "backend/cpu/jit/compiler.h"
#include "backend/cpu/prefetch_queue.h"

namespace ridgeline::cpu {

/// Non-temporal stores are not ordered with the store that tells another thread that we are done.
inline void finish_streaming() {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#endif
}

/// Keeps only what running needs of its plan, and keeps that in an arena.
class LoopLaunch final : public backend::Launch {
 public:
  /// Compiles what the code cache lacks.
  LoopLaunch(const LoopPlan& plan, core::ArenaAllocator allocator);

  void run(const backend::LaunchArguments& arguments) override;
  std::optional<backend::DirectCall> direct_call() const override {
    return streaming_ ? std::nullopt : single_call_;
  }

  /// Runs on this thread alone. If the plan streams, `finish_streaming` must follow.
  void run_here(const std::uintptr_t* addresses, std::uint64_t* words) const {
    if (takes_shortcut(addresses)) return shortcut_->run_here(addresses, words);
    if (!single_call_) return run_tiles(0, tile_count_, addresses, words);
    const auto& [function, strides, rows, columns] = *single_call_;
    function(addresses, strides, words, rows, columns);
  }

  /// An estimate for one run, counted for each element and not each vector.
  double instructions() const { return instructions_; }

 private:
  struct Loops {
    Loops(const Walk& walk, core::ArenaAllocator allocator);

    std::pmr::vector<Walk::Loop> loops;
    std::pmr::vector<Walk::Place> places;
    std::pmr::vector<std::int64_t> outer_strides;  ///< for each loop but the last two, each place's
    std::pmr::vector<std::int64_t> inner_strides;  ///< as a compiled function takes them
  };
  struct CompiledNest : Loops {
    CompiledNest(const Nest& nest, core::ArenaAllocator allocator);

    std::shared_ptr<const Code> code;
    bool reusable;
  };
  struct Prefetched : Loops {
    std::int64_t item;  ///< the bytes of one element
    bool ends_only;
  };
  class Tile;

  bool takes_shortcut(const std::uintptr_t* addresses) const {
    return shortcut_ && addresses[0] % cache_line_bytes == 0;
  }

  /// For the only nest of a plan with one tile. Absent if it takes too many calls.
  std::optional<backend::DirectCall> as_one_call(const CompiledNest& nest, const Dims& sizes,
                                                 core::ArenaAllocator allocator) const;

  /// Lists the cache lines that the tile will need.
  void queue_prefetches(const Tile& tile, PrefetchQueue& queue) const;

  void run_tiles(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                 std::uint64_t* words) const;

  std::optional<backend::DirectCall> single_call_;  ///< if the whole plan is one call
  std::pmr::vector<CompiledNest> nests_;
  std::shared_ptr<LoopLaunch> shortcut_;
  std::pmr::vector<Prefetched> prefetches_;
  std::pmr::vector<Axis> axes_;
  std::pmr::vector<std::int64_t> visit_order_;
  /// For each axis of `visit_order_`, how far each operand moves from one tile to the next.
  std::pmr::vector<std::int64_t> tile_strides_;
  std::size_t operand_count_;
  std::int64_t staging_bytes_;
  std::int64_t tile_count_;
  std::int64_t tiles_per_task_;
  double instructions_ = 0;
  bool streaming_;
  bool takes_cursor_ = false;
};

}  // namespace ridgeline::cpu
