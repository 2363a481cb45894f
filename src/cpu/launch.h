// Running a loop plan: blocks over threads, and in each block the passes' outer loops.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cpu/compiler.h"

namespace ridgeline::cpu {

/// Streaming stores are not ordered with the store that tells another thread that we are done.
inline void finish_streaming() {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#endif
}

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
  explicit Launch(plan::LoopPlan plan);

  const plan::LoopPlan& plan() const { return plan_; }
  const std::optional<SingleCall>& single_call() const { return single_call_; }

  /// `addresses` has the first element of each of the plan's operands, its offset included.
  void run(const std::uintptr_t* addresses, std::uint64_t* numbers) const;

  /// The same on this thread alone. If the plan streams, `finish_streaming` must follow.
  void run_here(const std::uintptr_t* addresses, std::uint64_t* numbers) const {
    if (!single_call_) return run_blocks(0, plan_.block_count, addresses, numbers);
    const auto& [function, strides, rows, columns] = *single_call_;
    function(addresses, strides, numbers, rows, columns);
  }

 private:
  struct CompiledPass {
    std::shared_ptr<const Code> code;
    std::vector<std::int64_t> strides;
  };

  void run_blocks(std::int64_t begin, std::int64_t end, const std::uintptr_t* addresses,
                  std::uint64_t* numbers) const;

  plan::LoopPlan plan_;
  std::vector<CompiledPass> passes_;
  std::optional<SingleCall> single_call_;
};

}  // namespace ridgeline::cpu
