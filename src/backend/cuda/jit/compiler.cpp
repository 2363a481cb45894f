#include "backend/cuda/jit/compiler.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Transforms/Scalar/DCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/Scalarizer.h>

#include "backend/cuda/jit/function.h"
#include "backend/cuda/jit/libdevice.h"
#include "codegen/llvm_setup.h"
#include "core/fail.h"

namespace ridgeline::cuda {
namespace {

constexpr const char* triple = "nvptx64-nvidia-cuda";

/// The primitives are vector code, but a thread computes on scalars. Splitting them here merges the
/// lanes that are the same, and keeps clear of the back end's packed types.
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
    module.setTargetTriple(triple);
    module.setDataLayout(machine.createDataLayout());
    FunctionBuilder fn(module, spec);
    if (spec.kind == GridSpec::Kind::flat) emit_flat(fn);
    if (spec.kind == GridSpec::Kind::transposed) emit_transposed(fn);
    if (spec.kind == GridSpec::Kind::reduced) emit_reduced(fn);
    fn.builder.CreateRetVoid();
    codegen::verify(*fn.function);
    scalarise(*fn.function, machine);
  }

  llvm::LLVMContext context;
  llvm::Module module{"ridgeline", context};
};

}  // namespace

Compiler::Compiler() {
  codegen::register_targets();
  std::string error;
  const llvm::Target* const target = llvm::TargetRegistry::lookupTarget(triple, error);
  core::ensure(target != nullptr, "LLVM to have its NVPTX target");
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  machine_.reset(target->createTargetMachine(triple, "sm_80", "+ptx70", options, {}, {},
                                             llvm::CodeGenOptLevel::Less));
}

Compiler::~Compiler() = default;

std::string Compiler::ptx(const GridSpec& spec) {
  Emitted emitted(spec, *machine_);
  link_libdevice(emitted.module);
  return codegen::generate(*machine_, emitted.module, llvm::CodeGenFileType::AssemblyFile);
}

std::string Compiler::llvm_ir(const GridSpec& spec) {
  return codegen::text_of(Emitted(spec, *machine_).module);
}

}  // namespace ridgeline::cuda
