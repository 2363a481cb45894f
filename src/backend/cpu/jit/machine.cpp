#include "backend/cpu/jit/machine.h"

#include "backend/cpu/jit/function.h"
#include "codegen/llvm_setup.h"
#include "codegen/llvm_versions.h"

namespace ridgeline::cpu {

llvm::orc::JITTargetMachineBuilder machine_for(const Target& target) {
  codegen::register_targets();
  llvm::orc::JITTargetMachineBuilder builder{llvm::Triple(target.triple)};
  builder.setCPU(target.processor)
      .setFeatures(target.features)
      .setCodeGenOptLevel(llvm::CodeGenOptLevel::Less)
      .setRelocationModel(llvm::Reloc::PIC_)
      .setCodeModel(llvm::CodeModel::Small);
  // LLVM would shuffle bytes with AMD's `insertq` and `extrq`. They have no AVX encoding, and each
  // one stalls the core for tens of nanoseconds while wide registers are in use.
  if (builder.getTargetTriple().isX86()) builder.addFeatures({"-sse4a"});
  builder.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  builder.getOptions().MCOptions.AsmVerbose = true;
  return builder;
}

std::unique_ptr<llvm::TargetMachine> create_machine(const Target& target) {
  return codegen::checked(machine_for(target).createTargetMachine());
}

llvm::Function* emit_function(llvm::Module& module, llvm::StringRef name, const CodeSpec& spec,
                              const Target& target) {
  module.setTargetTriple(codegen::as_triple(target.triple));
  FunctionBuilder fn(module, name, spec, target);
  std::visit([&](auto kind) { emit(fn, kind); }, spec.kind);
  fn.builder.CreateRetVoid();
  codegen::verify(*fn.function);
  return fn.function;
}

std::string generate_file(llvm::TargetMachine& machine, llvm::CodeGenFileType type,
                          const std::function<void(llvm::Module&)>& fill) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("ridgeline", context);
  module.setTargetTriple(codegen::as_triple(machine.getTargetTriple().str()));
  module.setDataLayout(machine.createDataLayout());
  fill(module);
  return codegen::generate(machine, module, type);
}

}  // namespace ridgeline::cpu
