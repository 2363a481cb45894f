// The process's compiled code, shared by all graphs and threads.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "backend/cpu/jit/compiler.h"

namespace ridgeline::cpu {

/// Compiles on first use. The code stays loaded for as long as the result is held.
std::shared_ptr<const Code> code_for(const CodeSpec& spec);

std::string assembly_for(const CodeSpec& spec);

struct CodeCacheStats {
  std::int64_t compilations = 0;
  std::int64_t loaded = 0;
};
CodeCacheStats code_cache_stats();

/// Past this many functions, the least recently used that nobody holds are unloaded.
inline constexpr std::size_t default_code_cache_limit = 4096;
void set_code_cache_limit(std::size_t count);

}  // namespace ridgeline::cpu
