#include "backend/cpu/jit/code_cache.h"

#include <optional>

#include "core/fork_safe.h"
#include "core/shared_cache.h"

namespace ridgeline::cpu {
namespace {

struct CodeCache {
  /// Made on demand, so that merely asking for statistics does not start LLVM.
  Compiler& compiler() { return started ? *started : started.emplace(); }

  std::optional<Compiler> started;
  core::SharedCache<CodeSpec, Code> functions{default_code_cache_limit};
};

using Cache = core::Locked<CodeCache>;

}  // namespace

std::shared_ptr<const Code> code_for(const CodeSpec& spec) {
  const Cache cache;
  return cache->functions.find_or(spec, [&] { return cache->compiler().compile(spec); });
}

std::string assembly_for(const CodeSpec& spec) { return Cache()->compiler().assembly(spec); }

CodeCacheStats code_cache_stats() {
  const Cache cache;
  return {cache->functions.misses(), cache->functions.size()};
}

void set_code_cache_limit(std::size_t count) { Cache()->functions.set_limit(count); }

}  // namespace ridgeline::cpu
