// Planning every call that a signature allows, with the planner that all calls use.
#pragma once

#include "backend/cpu/plan/code_spec.h"
#include "embed/run/tables.h"
#include "embed/signature.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::embed {

/// What a caller must know of a prepared kernel.
struct Interface {
  struct Output {
    DType dtype;
    /// Where no open size is 0 or 1. Absent if that is not a list of monomials.
    std::optional<std::vector<Monomial>> shape;
  };

  Signature signature;
  std::vector<bool> is_written{};  ///< for each input
  std::vector<Output> outputs{};
  bool takes_generator = false;        ///< a seed and an offset follow the numbers
  std::vector<std::string> caveats{};  ///< as `PreparedKernel` has them
};

/// The plans for one kind of processor.
struct Plans {
  std::vector<Word> tables;
  std::vector<cpu::CodeSpec> functions;

  const WorkspaceLayout& workspace() const {
    return core::Record{tables.data()}.root<Tables>().workspace;
  }
};

struct PlannedKernel {
  Interface interface;
  std::vector<Plans> plans;  ///< for each hardware
};

/// `inputs` are as `prepare` takes them. It compiles nothing.
PlannedKernel plan_kernel(const KernelImpl& kernel, std::span<const std::string> inputs,
                          std::span<const backend::Hardware> hardware);

}  // namespace ridgeline::embed
