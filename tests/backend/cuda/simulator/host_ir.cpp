// A kernel's LLVM IR as code for the host. Each thread is a coroutine, and libm stands in for
// libdevice.

#include <dlfcn.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <ucontext.h>

#include <bit>
#include <cstdlib>
#include <vector>

#include "backend/cuda/simulator/grid.h"
#include "codegen/llvm_versions.h"
#include "core/half.h"

namespace ridgeline::simulator {
namespace {

namespace orc = llvm::orc;

using Entry = void (*)(const std::uint64_t* parameters);

struct Coroutine {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(64 << 10);
};

/// The driver's lock lets only one block run at a time.
struct Running {
  const Grid* grid = nullptr;
  Entry entry = nullptr;
  unsigned block = 0;
  unsigned thread = 0;
  Pause pause;
  std::uint32_t shuffled = 0;
  ucontext_t scheduler{};
  std::vector<Coroutine> threads;
} running;

std::uint32_t give_way(Pause pause) {
  running.pause = pause;
  swapcontext(&running.threads[running.thread].context, &running.scheduler);
  return running.shuffled;
}

void run_thread() {
  running.entry(running.grid->parameters.data());
  running.pause = {};
}

template <class Word>
Word high_half(Word a, Word b) {
  return __extension__ static_cast<unsigned __int128>(a) * b >> (8 * sizeof(Word));
}

/// A vector of two halves comes back in the low bits of the register that a float does.
template <std::uint16_t (*Round)(float)>
float rounded_pair(float high, float low) {
  return std::bit_cast<float>(round_pair(Round, high, low));
}

const void* stand_in_for(llvm::StringRef name) {
  const auto address = [](auto function) { return reinterpret_cast<const void*>(+function); };
  if (name.ends_with(".tid.x")) return address([] { return running.thread; });
  if (name.ends_with(".ctaid.x")) return address([] { return running.block; });
  if (name == "llvm.nvvm.mulhi.ui") return address(high_half<std::uint32_t>);
  if (name == "llvm.nvvm.mulhi.ull") return address(high_half<std::uint64_t>);
  if (name == "llvm.nvvm.ff2f16x2.rn") return address(rounded_pair<core::to_float16>);
  if (name == "llvm.nvvm.ff2bf16x2.rn") return address(rounded_pair<core::to_bfloat16>);
  if (name.starts_with("llvm.nvvm.barrier"))
    return address([] { give_way({Pause::Kind::barrier}); });
  if (name == "llvm.nvvm.shfl.sync.down.i32") {
    return address([](unsigned, std::uint32_t value, std::uint32_t distance, unsigned) {
      return give_way({Pause::Kind::shuffle_down, value, distance});
    });
  }
  if (name == "__assertfail") return address([] { std::abort(); });
  if (!name.consume_front("__nv_")) return nullptr;
  return dlsym(dlopen("libm.so.6", RTLD_NOW), name.str().c_str());
}

void call_stand_ins(llvm::Module& module) {
  llvm::IRBuilder<> builder(module.getContext());
  for (llvm::Function& function : module) {
    const void* const stand_in = stand_in_for(function.getName());
    if (stand_in == nullptr) continue;
    function.replaceAllUsesWith(llvm::ConstantExpr::getIntToPtr(
        builder.getInt64(std::bit_cast<std::uint64_t>(stand_in)), builder.getPtrTy()));
  }
  // The threads of a block share these, so none may assume that it alone writes them.
  for (llvm::GlobalVariable& shared : module.globals()) {
    shared.setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
}

void add_entry(llvm::Module& module, llvm::Function& kernel) {
  llvm::IRBuilder<> b(module.getContext());
  llvm::Function* const entry =
      llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy()}, false),
                             llvm::Function::ExternalLinkage, "entry", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", entry));
  std::vector<llvm::Value*> arguments;
  for (const llvm::Argument& parameter : kernel.args()) {
    llvm::Value* const word = b.CreateLoad(
        b.getInt64Ty(), b.CreateConstGEP1_64(b.getInt64Ty(), entry->getArg(0), arguments.size()));
    arguments.push_back(parameter.getType()->isPointerTy()
                            ? b.CreateIntToPtr(b.CreateAnd(word, ~device_bit), parameter.getType())
                            : word);
  }
  b.CreateCall(&kernel, arguments);
  b.CreateRetVoid();
}

/// Apart, since a function that calls `getcontext` may lose its local variables.
[[gnu::noinline]] void restart(Coroutine& thread) {
  getcontext(&thread.context);
  thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
  thread.context.uc_link = &running.scheduler;
  makecontext(&thread.context, run_thread, 0);
}

class HostProgram final : public Program {
 public:
  explicit HostProgram(const std::string& ir) {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    auto machine = llvm::cantFail(orc::JITTargetMachineBuilder::detectHost());
    machine.setCodeGenOptLevel(llvm::CodeGenOptLevel::Less);
    machine.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
    jit_ = llvm::cantFail(orc::LLJITBuilder()
                              .setJITTargetMachineBuilder(machine)
                              .setPlatformSetUp(orc::setUpInactivePlatform)
                              .create());

    auto context = std::make_unique<llvm::LLVMContext>();
    llvm::SMDiagnostic error;
    std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(ir, error, *context);
    if (!module) throw Misuse(error.getMessage().str());
    module->setTargetTriple(codegen::as_triple(jit_->getTargetTriple().str()));
    module->setDataLayout(jit_->getDataLayout());
    llvm::Function& kernel = *module->getFunction("ridgeline_kernel");
    kernel.setCallingConv(llvm::CallingConv::C);
    parameter_count_ = kernel.arg_size();
    cooperates_ = ir.find("nvvm.barrier") != ir.npos || ir.find("nvvm.shfl") != ir.npos;
    call_stand_ins(*module);
    add_entry(*module, kernel);
    llvm::cantFail(jit_->addIRModule({std::move(module), std::move(context)}));
    auto entry = jit_->lookup("entry");
    if (!entry) throw Misuse(llvm::toString(entry.takeError()));
    entry_ = entry->toPtr<Entry>();
  }

  std::size_t parameter_count() const override { return parameter_count_; }

  void start_block(const Grid& grid, unsigned block) override {
    running.grid = &grid;
    running.entry = entry_;
    running.block = block;
    if (!cooperates_) return;
    running.threads.resize(grid.threads);
    for (Coroutine& thread : running.threads) restart(thread);
  }

  Pause resume(unsigned thread, std::uint32_t shuffled) override {
    running.thread = thread;
    running.shuffled = shuffled;
    if (cooperates_) {
      swapcontext(&running.scheduler, &running.threads[thread].context);
    } else {
      run_thread();
    }
    return running.pause;
  }

 private:
  std::unique_ptr<orc::LLJIT> jit_;
  Entry entry_ = nullptr;
  std::size_t parameter_count_ = 0;
  bool cooperates_ = false;
};

}  // namespace

std::unique_ptr<Program> from_ir(const std::string& ir) {
  return std::make_unique<HostProgram>(ir);
}

}  // namespace ridgeline::simulator
