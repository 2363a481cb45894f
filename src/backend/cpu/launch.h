// Running a loop plan: blocks over threads, and in each block the passes' outer loops.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "backend/cpu/jit/compiler.h"
#include "core/arena.h"

namespace ridgeline::cpu {

/// Streaming stores are not ordered with the store that tells another thread that we are done.
inline void finish_streaming() {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#endif
}

/// Keeps only what running needs of its plan, and that in an arena.
class Launch {
 public:
  /// A whole plan that is one call of generated code on the plan's own operands.
  struct SingleCall {
    LoopFunction function;
    const std::int64_t* strides;  ///< valid while the Launch lives
    std::int64_t rows;
    std::int64_t columns;
  };

  /// Compiles what the code cache lacks.
  Launch(const LoopPlan& plan, core::ArenaAllocator allocator);

  bool is_streaming() const { return streaming_; }
  /// An estimate for one run, counted for each element and not each vector.
  double instructions() const { return instructions_; }
  const std::optional<SingleCall>& single_call() const { return single_call_; }

  /// `addresses` has the first element of each of the plan's operands, its offset included.
  void run(const std::uintptr_t* addresses, std::uint64_t* numbers) const;

  /// The same on this thread alone. If the plan streams, `finish_streaming` must follow.
  void run_here(const std::uintptr_t* addresses, std::uint64_t* numbers) const {
    if (!single_call_) return run_blocks(0, block_count_, addresses, numbers);
    const auto& [function, strides, rows, columns] = *single_call_;
    function(addresses, strides, numbers, rows, columns);
  }

 private:
  struct Pass {
    /// One of the code's operands: one of the plan's, or else a place in the stage.
    struct Slot {
      std::int32_t operand;
      std::int64_t stage_offset;
    };

    Pass(const cpu::Pass& pass, core::ArenaAllocator allocator);

    std::shared_ptr<const Code> code;
    bool reusable;
    std::pmr::vector<cpu::Pass::Loop> loops;
    std::pmr::vector<Slot> slots;
    std::pmr::vector<std::int64_t> outer_strides;  ///< for each loop around the code, each slot's
    std::pmr::vector<std::int64_t> code_strides;   ///< as `LoopFunction` takes them
  };
  struct PassRun;

  void run_blocks(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                  std::uint64_t* numbers) const;

  std::optional<SingleCall> single_call_;
  std::pmr::vector<Pass> passes_;
  std::pmr::vector<Axis> axes_;
  std::pmr::vector<std::int64_t> visit_order_;
  /// For each axis of `visit_order_`, how far each operand moves from one block to the next.
  std::pmr::vector<std::int64_t> block_strides_;
  std::size_t operand_count_;
  std::int64_t stage_bytes_;
  std::int64_t block_count_;
  std::int64_t blocks_per_task_;
  double instructions_ = 0;
  bool streaming_;
};

}  // namespace ridgeline::cpu
