#include "backend/cuda/jit/code_cache.h"

#include <utility>

#include "backend/cuda/jit/compiler.h"
#include "core/debug.h"
#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/gpu/context.h"
#include "core/shared_cache.h"

namespace ridgeline::cuda {
namespace {

struct CodeCache {
  using Key = std::pair<std::uint8_t, GridSpec>;

  Compiler compiler;
  core::SharedCache<Key, Code> kernels{default_code_cache_limit};
};

using Cache = core::Locked<CodeCache>;

}  // namespace

Code::Code(Device device, const std::string& ptx) : device_(device) {
  const Context context(device);
  std::array<char, 2048> log{};
  std::array options{jit_error_log, jit_error_log_bytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  try {
    driver().cuModuleLoadDataEx(&module_, ptx.c_str(), options.size(), options.data(),
                                values.data());
    driver().cuModuleGetFunction(&function_, module_, kernel_name);
  } catch (const RuntimeError& error) {
    if (module_ != nullptr) driver().cuModuleUnload.unchecked(module_);
    core::fail<RuntimeError>("{}{}{}", error.what(), log[0] != 0 ? "\n" : "", log.data());
  }
}

Code::~Code() {
  try {
    const Context context(device_);
    driver().cuCtxSynchronize();  // A launch may still be queued.
    driver().cuModuleUnload(module_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The module has gone with its context.
  }
}

std::shared_ptr<const Code> code_for(Device device, const GridSpec& spec) {
  const Context started(device);  // Starting takes a lock of its own, so it must come first.
  const Cache cache;
  return cache->kernels.find_or({device.index, spec}, [&] {
    const core::LogTimer timer;
    auto code = std::make_shared<const Code>(device, cache->compiler.ptx(spec));
    timer.log("compiled for {}: {} instructions on {} lanes", name(device), spec.body.size(),
              spec.lanes);
    return code;
  });
}

std::string ptx_for(const GridSpec& spec) { return Cache()->compiler.ptx(spec); }

std::string llvm_ir_for(const GridSpec& spec) { return Cache()->compiler.llvm_ir(spec); }

std::string llvm_ir_of(CUfunc_st* function) {
  const Cache cache;
  const CodeCache::Key* const key =
      cache->kernels.key_where([&](const Code& code) { return code.function() == function; });
  core::ensure(key != nullptr, "a kernel to be loaded");
  return cache->compiler.llvm_ir(key->second);
}

void set_code_cache_limit(std::size_t count) { Cache()->kernels.set_limit(count); }

}  // namespace ridgeline::cuda
