// From a GridSpec to PTX, and to a CUDA kernel in a cache that all graphs and threads share.
#pragma once

#include <memory>
#include <string>

#include "backend/cuda/plan/grid_plan.h"
#include "core/gpu/driver.h"

namespace ridgeline::cuda {

inline constexpr const char* kernel_name = "ridgeline_kernel";

/// A loaded CUDA kernel, which is unloaded when this is destroyed.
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

// These two need no GPU. The PTX is for sm_80, and the driver compiles it for that or a later one.
std::string ptx_for(const GridSpec& spec);
/// What goes to NVPTX, less the definitions of libdevice's functions.
std::string llvm_ir_for(const GridSpec& spec);

/// The LLVM IR behind a loaded CUDA kernel.
std::string llvm_ir_of(CUfunc_st* function);

/// Past this many CUDA kernels, the least recently used that nobody holds are unloaded.
inline constexpr std::size_t default_code_cache_limit = 4096;
void set_code_cache_limit(std::size_t count);

}  // namespace ridgeline::cuda
