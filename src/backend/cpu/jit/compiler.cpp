#include "backend/cpu/jit/compiler.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include <cmath>
#include <cstring>
#include <set>

#include "backend/cpu/jit/function.h"
#include "backend/cpu/jit/sleef.h"
#include "codegen/llvm_setup.h"
#include "core/debug.h"
#include "core/fork_safe.h"
#include "core/shared_cache.h"

namespace ridgeline::cpu {
namespace {

namespace orc = llvm::orc;

using codegen::check;
using codegen::checked;

/// The IR is explicit vector code, so LLVM's optimiser has nothing to do and is not run.
void emit_function(llvm::Module& module, llvm::StringRef name, const CodeSpec& spec,
                   const Target& target) {
  module.setTargetTriple(target.triple);
  FunctionBuilder fn(module, name, spec, target);
  std::visit([&](auto kind) { emit(fn, kind); }, spec.kind);
  fn.builder.CreateRetVoid();
  codegen::verify(*fn.function);
}

/// What LLVM calls where the processor lacks an instruction, and may call for a wide store.
orc::SymbolMap library_functions(orc::LLJIT& jit) {
  orc::SymbolMap symbols;
  const auto add = [&](llvm::StringRef name, auto* function) {
    symbols[jit.mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                          llvm::JITSymbolFlags::Exported};
  };
  add("fmaf", static_cast<float (*)(float, float, float)>(std::fma));
  add("fma", static_cast<double (*)(double, double, double)>(std::fma));
  add("floorf", static_cast<float (*)(float)>(std::floor));
  add("floor", static_cast<double (*)(double)>(std::floor));
  add("ceilf", static_cast<float (*)(float)>(std::ceil));
  add("ceil", static_cast<double (*)(double)>(std::ceil));
  add("truncf", static_cast<float (*)(float)>(std::trunc));
  add("trunc", static_cast<double (*)(double)>(std::trunc));
  add("nearbyintf", static_cast<float (*)(float)>(std::nearbyint));
  add("nearbyint", static_cast<double (*)(double)>(std::nearbyint));
  add("memcpy", std::memcpy);
  add("memset", std::memset);
  return symbols;
}

struct LoadedCode : Code {
  orc::ResourceTrackerSP tracker;

  ~LoadedCode() override {
    orc::ExecutionSession& session = tracker->getJITDylib().getExecutionSession();
    llvm::consumeError(tracker->remove());
    session.getSymbolStringPool()->clearDeadEntries();
  }
};

/// It must outlive its Code.
class Compiler {
 public:
  Compiler() {
    codegen::register_targets();
    const Target& target = host_target();
    orc::JITTargetMachineBuilder builder{llvm::Triple(target.triple)};
    builder.setCPU(target.processor)
        .setFeatures(target.features)
        .setCodeGenOptLevel(llvm::CodeGenOptLevel::Less)
        .setRelocationModel(llvm::Reloc::PIC_)
        .setCodeModel(llvm::CodeModel::Small);
    builder.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
    builder.getOptions().MCOptions.AsmVerbose = true;
    machine_ = checked(builder.createTargetMachine());
    jit_ = checked(orc::LLJITBuilder()
                       .setJITTargetMachineBuilder(builder)
                       .setLinkProcessSymbolsByDefault(false)
                       .setPlatformSetUp(orc::setUpInactivePlatform)
                       .create());
    // Failures also come back from `lookup`, so they need not be printed.
    jit_->getExecutionSession().setErrorReporter(llvm::consumeError);
    check(jit_->getMainJITDylib().define(orc::absoluteSymbols(library_functions(*jit_))));
  }

  std::unique_ptr<Code> compile(const CodeSpec& spec) {
    const core::LogTimer timer;
    const std::string name = fmt::format("ridgeline_loop_{}", function_count_++);
    const std::string object = generate(spec, name, llvm::CodeGenFileType::ObjectFile);
    auto code = std::make_unique<LoadedCode>();
    code->tracker = jit_->getMainJITDylib().createResourceTracker();
    check(jit_->addObjectFile(code->tracker, llvm::MemoryBuffer::getMemBufferCopy(object)));
    code->function = checked(jit_->lookup(name)).toPtr<backend::DirectCall::Function>();
    timer.log("compiled {}: {} instructions on {} lanes", name, spec.body.size(), spec.lanes);
    return code;
  }

  std::string generate(const CodeSpec& spec, llvm::StringRef name, llvm::CodeGenFileType type) {
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module("ridgeline", context);
    module.setDataLayout(machine_->createDataLayout());
    emit_function(module, name, spec, host_target());
    define_library_calls(module);
    return codegen::generate(*machine_, module, type);
  }

 private:
  void define_library_calls(const llvm::Module& module) {
    for (const llvm::Function& callee : module) {
      const std::string name = callee.getName().str();
      if (!callee.isDeclaration() || callee.isIntrinsic() || known_symbols_.contains(name))
        continue;
      check(jit_->getMainJITDylib().define(orc::absoluteSymbols(
          {{jit_->mangleAndIntern(name),
            {orc::ExecutorAddr::fromPtr(find_in_sleef(name)), llvm::JITSymbolFlags::Exported}}})));
      known_symbols_.insert(name);
    }
  }

  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<orc::LLJIT> jit_;
  std::uint64_t function_count_ = 0;
  std::set<std::string> known_symbols_;
};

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

CodeCacheStats code_cache_stats() {
  const Cache cache;
  return {cache->functions.misses(), cache->functions.size()};
}

void set_code_cache_limit(std::size_t count) { Cache()->functions.set_limit(count); }

std::string assembly_for(const CodeSpec& spec) {
  return Cache()->compiler().generate(spec, "ridgeline_loop", llvm::CodeGenFileType::AssemblyFile);
}

std::string llvm_ir(const CodeSpec& spec, const Target& target) {
  llvm::LLVMContext context;
  llvm::Module module("ridgeline", context);
  emit_function(module, "ridgeline_loop", spec, target);
  return codegen::text_of(module);
}

}  // namespace ridgeline::cpu
