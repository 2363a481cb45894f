// From a CodeSpec to machine code. Nothing here locks: code_cache.h is the way in for running code.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "backend/backend.h"
#include "backend/cpu/jit/target.h"
#include "backend/cpu/plan/loop_plan.h"

namespace ridgeline::cpu {

/// Loaded machine code, which is unloaded when this is destroyed.
struct Code {
  virtual ~Code() = default;
  backend::DirectCall::Function function = nullptr;
};

/// Compiles for the host. It must outlive its Code.
class Compiler {
 public:
  Compiler();
  ~Compiler();

  std::unique_ptr<Code> compile(const CodeSpec& spec);
  std::string assembly(const CodeSpec& spec);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The text of the LLVM IR, for any target.
std::string llvm_ir(const CodeSpec& spec, const Target& target);

}  // namespace ridgeline::cpu
