#include "backend/cpu/jit/compiler.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/ScopedPrinter.h>

#include "backend/cpu/jit/executable_memory.h"
#include "backend/cpu/jit/machine.h"
#include "codegen/llvm_setup.h"
#include "core/debug.h"
#include "core/fail.h"
#include "core/fork_safe.h"
#include "core/shared_cache.h"

namespace ridgeline::cpu {
namespace {

namespace orc = llvm::orc;

using codegen::check;
using codegen::checked;

/// The size of the one function in an object file.
std::uint64_t function_bytes(llvm::StringRef object) {
  const auto file = checked(llvm::object::ObjectFile::createObjectFile({object, ""}));
  std::uint64_t bytes = 0;
  for (const llvm::object::SectionRef& section : file->sections())
    bytes += section.isText() ? section.getSize() : 0;
  return bytes;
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
  Compiler() : machine_(create_machine(host_target())) {
    jit_ = checked(orc::LLJITBuilder()
                       .setJITTargetMachineBuilder(machine_for(host_target()))
                       .setLinkProcessSymbolsByDefault(false)
                       .setPlatformSetUp(orc::setUpInactivePlatform)
                       .create());
    // Failures also come back from `lookup`, so they need not be printed.
    jit_->getExecutionSession().setErrorReporter(llvm::consumeError);
    // LLVM calls C's library where the processor lacks an instruction, and may for a wide store.
    link_with("libm.so.6");
  }

  std::unique_ptr<Code> compile(const CodeSpec& spec) {
    check_executable_memory();
    const core::LogTimer timer;
    const std::string name = fmt::format("ridgeline_loop_{}", function_count_++);
    const std::string object =
        generate_file(*machine_, llvm::CodeGenFileType::ObjectFile, [&](llvm::Module& module) {
          emit_function(module, name, spec, host_target());
          link_with_sleef_if_called(module);
        });
    auto code = std::make_unique<LoadedCode>();
    code->tracker = jit_->getMainJITDylib().createResourceTracker();
    check(jit_->addObjectFile(code->tracker, llvm::MemoryBuffer::getMemBufferCopy(object)));
    code->function = checked(jit_->lookup(name)).toPtr<backend::DirectCall::Function>();
    code->bytes = function_bytes(object);
    timer.log("compiled {}: {} instructions on {} lanes", name, spec.body.size(), spec.lanes);
    return code;
  }

 private:
  void link_with_sleef_if_called(const llvm::Module& module) {
    const auto is_sleefs = [](const llvm::Function& it) {
      return it.isDeclaration() && !it.isIntrinsic();
    };
    if (!has_sleef_ && std::ranges::any_of(module, is_sleefs)) {
      // Our copy has a name of its own, or it would stand in for the newer one that PyTorch loads.
      link_with(codegen::own_folder() / "libridgeline_sleef.so");
      has_sleef_ = true;
    }
  }

  /// Lets generated code call into a library. LLVM's own loader would show its symbols to the whole
  /// process.
  void link_with(const std::string& library) {
    void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) fail<RuntimeError>("cannot load the math library: {}", dlerror());
    jit_->getMainJITDylib().addGenerator(std::make_unique<orc::DynamicLibrarySearchGenerator>(
        llvm::sys::DynamicLibrary(handle), '\0'));
  }

  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<orc::LLJIT> jit_;
  std::uint64_t function_count_ = 0;
  bool has_sleef_ = false;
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

std::string assembly_for(const CodeSpec& spec, const Target& target) {
  // The lock keeps a fork out of LLVM.
  const Cache cache;
  return generate_file(
      *create_machine(target), llvm::CodeGenFileType::AssemblyFile,
      [&](llvm::Module& module) { emit_function(module, "ridgeline_loop", spec, target); });
}

std::string llvm_ir(const CodeSpec& spec, const Target& target) {
  llvm::LLVMContext context;
  llvm::Module module("ridgeline", context);
  emit_function(module, "ridgeline_loop", spec, target);
  return llvm::to_string(module);
}

}  // namespace ridgeline::cpu
