// A launch for the just-in-time compiler's calls: its record, its code, and our threads.
#pragma once

#include "backend/cpu/jit/compiler.h"
#include "backend/cpu/plan/bands.h"
#include "backend/cpu/run/tiles.h"

namespace ridgeline::cpu {

/// Keeps only what running needs of its plan, and keeps that in an arena.
class CompiledLaunch final : public backend::Launch {
 public:
  /// Compiles what the code cache lacks.
  CompiledLaunch(const std::variant<LoopPlan, Band>& plan, core::ArenaAllocator allocator);

  void run(const backend::LaunchArguments& arguments) override;
  std::optional<backend::DirectCall> direct_call() const override { return single_call_; }

 private:
  Launches launches() const { return {{words_.data()}, functions_.data()}; }
  const record::Launch& root() const { return launches().record.root<record::Launch>(); }

  /// Absent if it takes threads, scratch or too many calls.
  std::optional<backend::DirectCall> as_one_call(core::ArenaAllocator allocator) const;

  std::pmr::vector<std::int64_t> words_;
  std::pmr::vector<std::shared_ptr<const Code>> code_;
  std::pmr::vector<Function> functions_;
  std::optional<backend::DirectCall> single_call_;
  double instructions_;  ///< an estimate for one run, counted for each element and not each vector
};

}  // namespace ridgeline::cpu
