#include "backend/cpu/jit/compiler.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include <cmath>
#include <cstring>
#include <set>

#include "backend/cpu/jit/function.h"
#include "backend/cpu/jit/sleef.h"
#include "codegen/llvm_setup.h"
#include "core/debug.h"
#include "core/fail.h"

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

}  // namespace

struct Compiler::State {
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<orc::LLJIT> jit;
  std::uint64_t function_count = 0;
  std::set<std::string> known_symbols;

  void define_library_calls(const llvm::Module& module) {
    for (const llvm::Function& callee : module) {
      const std::string name = callee.getName().str();
      if (!callee.isDeclaration() || callee.isIntrinsic() || known_symbols.contains(name)) continue;
      check(jit->getMainJITDylib().define(orc::absoluteSymbols(
          {{jit->mangleAndIntern(name),
            {orc::ExecutorAddr::fromPtr(find_in_sleef(name)), llvm::JITSymbolFlags::Exported}}})));
      known_symbols.insert(name);
    }
  }

  std::string generate(const CodeSpec& spec, llvm::StringRef name, llvm::CodeGenFileType type) {
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module("ridgeline", context);
    module.setDataLayout(machine->createDataLayout());
    emit_function(module, name, spec, host_target());
    define_library_calls(module);
    return codegen::generate(*machine, module, type);
  }
};

Compiler::Compiler() : state_(std::make_unique<State>()) {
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
  state_->machine = checked(builder.createTargetMachine());
  state_->jit = checked(orc::LLJITBuilder()
                            .setJITTargetMachineBuilder(builder)
                            .setLinkProcessSymbolsByDefault(false)
                            .setPlatformSetUp(orc::setUpInactivePlatform)
                            .create());
  // Failures also come back from `lookup`, so they need not be printed.
  state_->jit->getExecutionSession().setErrorReporter(llvm::consumeError);
  check(
      state_->jit->getMainJITDylib().define(orc::absoluteSymbols(library_functions(*state_->jit))));
}

Compiler::~Compiler() = default;

std::unique_ptr<Code> Compiler::compile(const CodeSpec& spec) {
  const core::LogTimer timer;
  const std::string name = fmt::format("ridgeline_loop_{}", state_->function_count++);
  const std::string object = state_->generate(spec, name, llvm::CodeGenFileType::ObjectFile);
  auto code = std::make_unique<LoadedCode>();
  code->tracker = state_->jit->getMainJITDylib().createResourceTracker();
  check(state_->jit->addObjectFile(code->tracker, llvm::MemoryBuffer::getMemBufferCopy(object)));
  code->function = checked(state_->jit->lookup(name)).toPtr<backend::DirectCall::Function>();
  timer.log("compiled {}: {} instructions on {} lanes", name, spec.body.size(), spec.lanes);
  return code;
}

std::string Compiler::assembly(const CodeSpec& spec) {
  return state_->generate(spec, "ridgeline_loop", llvm::CodeGenFileType::AssemblyFile);
}

std::string llvm_ir(const CodeSpec& spec, const Target& target) {
  llvm::LLVMContext context;
  llvm::Module module("ridgeline", context);
  emit_function(module, "ridgeline_loop", spec, target);
  return codegen::text_of(module);
}

}  // namespace ridgeline::cpu
