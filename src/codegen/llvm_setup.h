// What the back ends share around LLVM itself.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/Error.h>
#include <llvm/Target/TargetMachine.h>

#include <filesystem>
#include <string>

namespace ridgeline::codegen {

/// Call with a `core::Locked` held, so that no fork comes between.
void register_targets();

/// Throws RuntimeError.
void check(llvm::Error error);

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

/// Throws RuntimeError for faulty IR, on which LLVM would abort the process.
void verify(const llvm::Function& function);

std::string generate(llvm::TargetMachine& machine, llvm::Module& module,
                     llvm::CodeGenFileType type);

/// The folder of the engine's library, beside which it looks for math libraries.
std::filesystem::path own_folder();

}  // namespace ridgeline::codegen
