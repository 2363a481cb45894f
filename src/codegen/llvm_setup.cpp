#include "codegen/llvm_setup.h"

#include <dlfcn.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>

#include "core/fail.h"

namespace ridgeline::codegen {

void register_targets() {
  static constinit std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
}

void check(llvm::Error error) {
  if (error) fail<RuntimeError>("code generation: {}", llvm::toString(std::move(error)));
}

void verify(const llvm::Function& function) {
  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (llvm::verifyFunction(function, &stream)) {
    fail<RuntimeError>("internal error, please report it: {}", faults);
  }
}

std::string generate(llvm::TargetMachine& machine, llvm::Module& module,
                     llvm::CodeGenFileType type) {
  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  {
    llvm::legacy::PassManager passes;
    ensure(!machine.addPassesToEmitFile(passes, stream, nullptr, type),
           "LLVM to generate code for this processor");
    passes.run(module);
  }
  return std::string(output);
}

std::filesystem::path own_folder() {
  Dl_info engine;
  dladdr(reinterpret_cast<void*>(&own_folder), &engine);
  return std::filesystem::path(engine.dli_fname).parent_path();
}

}  // namespace ridgeline::codegen
