// The kernels that are loaded on this process's GPUs, shared by all graphs and threads.
#pragma once

#include <memory>
#include <string>

#include "backend/cuda/plan/grid_plan.h"
#include "core/gpu/driver.h"

namespace ridgeline::cuda {

/// A loaded kernel, which is unloaded when this is destroyed.
class Code {
 public:
  Code(Device device, const std::string& ptx);
  Code(const Code&) = delete;
  ~Code();

  CUfunc_st* function() const { return function_; }

 private:
  Device device_;
  CUmod_st* module_ = nullptr;
  CUfunc_st* function_ = nullptr;
};

/// Compiles and loads on first use.
std::shared_ptr<const Code> code_for(Device device, const GridSpec& spec);

std::string ptx_for(const GridSpec& spec);
std::string llvm_ir_for(const GridSpec& spec);

/// The LLVM IR behind a loaded kernel.
std::string llvm_ir_of(CUfunc_st* function);

/// Past this many kernels, the least recently used that nobody holds are unloaded.
inline constexpr std::size_t default_code_cache_limit = 4096;
void set_code_cache_limit(std::size_t count);

}  // namespace ridgeline::cuda
