// From a CodeSpec to machine code, through a cache that all graphs and threads share.
#pragma once

#include <atomic>

#include "backend/backend.h"
#include "backend/cpu/jit/target.h"

namespace ridgeline::cpu {

/// Loaded machine code, which is unloaded when this is destroyed.
struct Code {
  virtual ~Code() = default;
  backend::DirectCall::Function function = nullptr;
  std::uint64_t bytes = 0;
  mutable std::atomic<bool> is_named = false;  ///< in perf's map
};

/// Compiles for the host on first use. The code stays loaded for as long as the result is held.
std::shared_ptr<const Code> code_for(const CodeSpec& spec);

std::string assembly_for(const CodeSpec& spec, const Target& target);
std::string llvm_ir(const CodeSpec& spec, const Target& target);

struct CodeCacheStats {
  std::int64_t compilations = 0;
  std::int64_t loaded = 0;
};
CodeCacheStats code_cache_stats();

/// Past this many functions, the least recently used that nobody holds are unloaded.
inline constexpr std::size_t default_code_cache_limit = 4096;
void set_code_cache_limit(std::size_t count);

}  // namespace ridgeline::cpu
