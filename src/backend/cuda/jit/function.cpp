#include "backend/cuda/jit/function.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "ir/queries.h"

namespace ridgeline::cuda {
namespace {

using codegen::Values;
using llvm::Value;

/// Tells the driver's compiler the size of a block, by which it budgets registers.
void limit_threads(llvm::Function& kernel, int threads) {
#if LLVM_VERSION_MAJOR >= 21
  kernel.addFnAttr("nvvm.maxntid", std::to_string(threads));
#else
  llvm::LLVMContext& context = kernel.getContext();
  llvm::Constant* const number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), threads);
  kernel.getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(llvm::MDNode::get(
          context, {llvm::ValueAsMetadata::get(&kernel), llvm::MDString::get(context, "maxntidx"),
                    llvm::ConstantAsMetadata::get(number)}));
#endif
}

llvm::Function* declare_kernel(llvm::Module& module, const GridSpec& spec) {
  llvm::LLVMContext& context = module.getContext();
  const GridParameters at(spec);
  llvm::Type* const word = llvm::Type::getInt64Ty(context);
  llvm::Type* const pointer = llvm::PointerType::get(context, global_space);
  std::vector<llvm::Type*> types(at.count(), word);
  std::fill_n(types.begin(), at.word(0), pointer);
  for (const GridSpec::Stage& stage : spec.stages) {
    for (const ir::Instruction& instruction : stage.body) {
      const bool counts = instruction.as<ir::inst::Count>() || instruction.as<ir::inst::Draw>();
      if (counts) types[at.address(*references(instruction).operand)] = word;
    }
  }
  llvm::Function* const kernel =
      llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), types, false),
                             llvm::Function::ExternalLinkage, kernel_name, module);
  kernel->addFnAttr(llvm::Attribute::NoUnwind);
  kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  limit_threads(*kernel, spec.threads);
  return kernel;
}

Value* read_register(FunctionBuilder& fn, llvm::Intrinsic::ID id) {
  return fn.builder.CreateZExt(fn.builder.CreateIntrinsic(fn.builder.getInt32Ty(), id, {}),
                               fn.index_type);
}

}  // namespace

FunctionBuilder::FunctionBuilder(llvm::Module& module, const GridSpec& spec)
    : spec(spec),
      at(spec),
      builder(module.getContext()),
      index_type(builder.getIntNTy(spec.wide ? 64 : 32)),
      function(declare_kernel(module, spec)) {
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  thread = read_register(*this, llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x);
  thread_block = read_register(*this, llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x);
  items = index_parameter(at.items());
  columns = index_parameter(at.columns());
  for (std::size_t i = 0; i < at.words; ++i) words.push_back(parameter(at.word(i)));
  for (const std::size_t i : spec.shifted_words)
    words[i] = builder.CreateAdd(
        words[i], builder.CreateLoad(builder.getInt64Ty(), parameter(at.seed_shift())));
}

Value* FunctionBuilder::column_stride(std::size_t k) {
  const StrideKind kind = spec.operands[k].stride_kind;
  if (kind == StrideKind::any) return index_parameter(at.stride(k, spec.rank));
  return constant(kind == StrideKind::unit ? 1 : 0);
}

Value* FunctionBuilder::shared_memory(std::int64_t bytes) {
  llvm::Module& module = *function->getParent();
  llvm::Type* const type = llvm::ArrayType::get(builder.getInt8Ty(), bytes);
  auto* const memory = new llvm::GlobalVariable(
      module, type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
      "shared" + std::to_string(module.global_size()), nullptr, llvm::GlobalValue::NotThreadLocal,
      shared_space);
  memory->setAlignment(llvm::Align(widest_access_bytes));
  return memory;
}

void FunctionBuilder::barrier() {
#if LLVM_VERSION_MAJOR >= 21
  builder.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, {},
                          builder.getInt32(0));
#else
  builder.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier0, {}, {});
#endif
}

void FunctionBuilder::fail_assertion(const char* message) {
  llvm::Module& module = *function->getParent();
  llvm::Type* const pointer = builder.getPtrTy();
  const auto text = [&](const char* characters) {
    const std::string name = "ridgeline_text" + std::to_string(module.global_size());
    return builder.CreateAddrSpaceCast(builder.CreateGlobalString(characters, name, global_space),
                                       pointer);
  };
  const llvm::FunctionCallee callee =
      module.getOrInsertFunction("__assertfail", builder.getVoidTy(), pointer, pointer,
                                 builder.getInt32Ty(), pointer, builder.getInt64Ty());
  // After the message come a file, a line, a function and the size of a character.
  builder.CreateCall(callee, {text(message), text("Ridgeline"), builder.getInt32(0),
                              text(kernel_name), builder.getInt64(1)});
}

Values FunctionBuilder::coordinates(Value* item) {
  codegen::Builder& b = builder;
  const llvm::Intrinsic::ID high_half =
      spec.wide ? llvm::Intrinsic::nvvm_mulhi_ull : llvm::Intrinsic::nvvm_mulhi_ui;
  Values result(spec.rank);
  for (int d = spec.rank - 1; d > 0; --d) {
    const std::size_t divisor = at.divisor(d);
    Value* const high = b.CreateIntrinsic(high_half, {}, {item, index_parameter(divisor + 1)});
    Value* const quotient = b.CreateLShr(b.CreateAdd(high, item), index_parameter(divisor + 2));
    result[d] = b.CreateSub(item, b.CreateMul(quotient, index_parameter(divisor)));
    item = quotient;
  }
  result[0] = item;
  return result;
}

Offsets FunctionBuilder::offsets_at(const Values& coordinates) {
  Offsets offsets(at.operands, constant(0));
  for (std::size_t k = 0; k < offsets.size(); ++k) {
    for (std::size_t d = 0; d < coordinates.size(); ++d) {
      offsets[k] = builder.CreateAdd(
          offsets[k], builder.CreateMul(coordinates[d], index_parameter(at.stride(k, d))));
    }
  }
  return offsets;
}

Offsets FunctionBuilder::moved(Offsets offsets, Value* columns, Value* rows) {
  for (std::size_t k = 0; k < offsets.size(); ++k) {
    const bool is_dense = spec.operands[k].stride_kind == StrideKind::unit;
    offsets[k] = is_dense
                     ? builder.CreateNSWAdd(offsets[k], columns)
                     : builder.CreateAdd(offsets[k], builder.CreateMul(columns, column_stride(k)));
    if (rows == nullptr) continue;
    Value* const row_stride = index_parameter(at.stride(k, spec.rank + 1));
    offsets[k] = builder.CreateAdd(offsets[k], builder.CreateMul(rows, row_stride));
  }
  return offsets;
}

}  // namespace ridgeline::cuda
