// The calls that differ between the versions of LLVM that we build with. Those that concern only
// NVPTX are in backend/cuda/jit/function.cpp.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

namespace ridgeline::codegen {

/// A target triple in the form that modules and the registry of targets take.
inline auto as_triple(const std::string& name) {
#if LLVM_VERSION_MAJOR >= 21
  return llvm::Triple(name);
#else
  return name;
#endif
}

/// Each feature that LLVM knows for this architecture, and whether this processor has it.
inline llvm::StringMap<bool> host_features() {
#if LLVM_VERSION_MAJOR >= 19
  return llvm::sys::getHostCPUFeatures();
#else
  llvm::StringMap<bool> features;
  llvm::sys::getHostCPUFeatures(features);
  return features;
#endif
}

}  // namespace ridgeline::codegen
