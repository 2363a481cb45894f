#include "backend/cuda/jit/compiler.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/ScopedPrinter.h>
#include <llvm/Transforms/Scalar/DCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/Scalarizer.h>

#include "backend/cuda/jit/function.h"
#include "backend/cuda/jit/libdevice.h"
#include "backend/explanation.h"
#include "codegen/llvm_setup.h"
#include "codegen/llvm_versions.h"
#include "core/debug.h"
#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/gpu/context.h"
#include "core/shared_cache.h"

namespace ridgeline::cuda {
namespace {

auto triple() { return codegen::as_triple("nvptx64-nvidia-cuda"); }

/// The primitives are vector code, but a thread computes on scalars. Splitting them here merges the
/// lanes that are the same, and keeps clear of NVPTX's packed types.
void scalarise(llvm::Function& function, const llvm::TargetMachine& machine) {
  llvm::FunctionAnalysisManager analyses;
  analyses.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return llvm::DominatorTreeAnalysis(); });
  analyses.registerPass([] { return llvm::AssumptionAnalysis(); });
  analyses.registerPass([] { return llvm::TargetLibraryAnalysis(); });
  analyses.registerPass([&] { return machine.getTargetIRAnalysis(); });
  llvm::FunctionPassManager passes;
  passes.addPass(llvm::ScalarizerPass());
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::DCEPass());
  passes.run(function, analyses);
}

struct Emitted {
  Emitted(const GridSpec& spec, const llvm::TargetMachine& machine) {
    module.setTargetTriple(triple());
    module.setDataLayout(machine.createDataLayout());
    FunctionBuilder fn(module, spec);
    if (spec.kind == GridSpec::Kind::flat) emit_flat(fn);
    if (spec.kind == GridSpec::Kind::transposed) emit_transposed(fn);
    if (spec.kind == GridSpec::Kind::rows) emit_rows(fn);
    if (spec.kind == GridSpec::Kind::sequential) emit_sequential(fn);
    fn.builder.CreateRetVoid();
    codegen::verify(*fn.function);
    scalarise(*fn.function, machine);
  }

  llvm::LLVMContext context;
  llvm::Module module{"ridgeline", context};
};

class CodeCache {
 public:
  using Key = std::pair<std::uint8_t, GridSpec>;

  CodeCache() {
    codegen::register_targets();
    std::string error;
    const llvm::Target* const target = llvm::TargetRegistry::lookupTarget(triple(), error);
    ensure(target != nullptr, "LLVM to have its NVPTX target");
    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    machine_.reset(target->createTargetMachine(triple(), "sm_80", "+ptx70", options, {}, {},
                                               llvm::CodeGenOptLevel::Less));
  }

  std::string ptx(const GridSpec& spec) {
    Emitted emitted(spec, *machine_);
    link_libdevice(emitted.module);
    return codegen::generate(*machine_, emitted.module, llvm::CodeGenFileType::AssemblyFile);
  }

  std::string llvm_ir(const GridSpec& spec) {
    return llvm::to_string(Emitted(spec, *machine_).module);
  }

  core::SharedCache<Key, Code> kernels{default_code_cache_limit};

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
};
using Cache = core::Locked<CodeCache>;

}  // namespace

Code::Code(Device device, const std::string& ptx) : device_(device) {
  const PushedContext context(device);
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
    fail<RuntimeError>("{}{}{}", error.what(), log[0] != 0 ? "\n" : "", log.data());
  }
}

Code::~Code() {
  try {
    const Context context(device_);
    // Waiting would break a capture, so the module then stays loaded.
    context.refuse_capture();
    driver().cuCtxSynchronize();  // A launch may still be queued.
    driver().cuModuleUnload(module_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Otherwise the module has gone with its context.
  }
}

std::shared_ptr<const Code> code_for(Device device, const GridSpec& spec) {
  if constexpr (LLVM_VERSION_MAJOR == 18) {
    fail<RuntimeError>(
        "this build of Ridgeline has LLVM 18, whose GPU code compares bytes wrongly; install a "
        "wheel, or build with LLVM 19 or later");
  }
  const PushedContext started(device);  // Starting takes a lock of its own, so it must come first.
  const Cache cache;
  return cache->kernels.find_or({device.index, spec}, [&] {
    const core::LogTimer timer;
    auto code = std::make_shared<const Code>(device, cache->ptx(spec));
    timer.log("compiled for {}: {} on {} lanes", name(device),
              backend::counted(std::ssize(spec.stages), "stage"), spec.lanes);
    return code;
  });
}

std::string ptx_for(const GridSpec& spec) { return Cache()->ptx(spec); }

std::string llvm_ir_for(const GridSpec& spec) { return Cache()->llvm_ir(spec); }

std::string llvm_ir_of(CUfunc_st* function) {
  const Cache cache;
  const CodeCache::Key* const key =
      cache->kernels.key_where([&](const Code& code) { return code.function() == function; });
  ensure(key != nullptr, "a kernel to be loaded");
  return cache->llvm_ir(key->second);
}

void set_code_cache_limit(std::size_t count) { Cache()->kernels.set_limit(count); }

}  // namespace ridgeline::cuda
