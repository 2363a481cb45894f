// From a GridSpec to PTX. Nothing here needs a GPU or its driver, and nothing locks: code_cache.h
// is the way in.
#pragma once

#include <memory>
#include <string>

#include "backend/cuda/plan/grid_plan.h"

namespace llvm {
class TargetMachine;
}

namespace ridgeline::cuda {

inline constexpr const char* kernel_name = "ridgeline_kernel";

class Compiler {
 public:
  Compiler();
  ~Compiler();

  /// For sm_80. The driver compiles it for that GPU or any later one.
  std::string ptx(const GridSpec& spec);
  /// What goes to LLVM's back end, less the bodies of libdevice's functions.
  std::string llvm_ir(const GridSpec& spec);

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace ridgeline::cuda
