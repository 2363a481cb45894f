// What the just-in-time compiler and the writers of object files share of LLVM's set-up.
#pragma once

#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/IR/Module.h>

#include "backend/cpu/jit/target.h"

namespace ridgeline::cpu {

/// For position-independent code that fuses no multiplication and addition by itself.
llvm::orc::JITTargetMachineBuilder machine_for(const Target& target);
std::unique_ptr<llvm::TargetMachine> create_machine(const Target& target);

/// The IR is explicit vector code, so LLVM's optimiser has nothing to do and is not run.
llvm::Function* emit_function(llvm::Module& module, llvm::StringRef name, const CodeSpec& spec,
                              const Target& target);

/// An object file, or assembly, with what `fill` adds to an empty module.
std::string generate_file(llvm::TargetMachine& machine, llvm::CodeGenFileType type,
                          const std::function<void(llvm::Module&)>& fill);

}  // namespace ridgeline::cpu
