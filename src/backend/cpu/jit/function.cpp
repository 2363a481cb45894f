#include "backend/cpu/jit/function.h"

#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "ir/queries.h"

namespace ridgeline::cpu {

using codegen::lanes_of;
using codegen::shuffle;
using codegen::vector_of;
using llvm::Value;

FunctionBuilder::FunctionBuilder(llvm::Module& module, llvm::StringRef name, const CodeSpec& spec,
                                 const Target& target)
    : spec(spec), target(target), builder(module.getContext()) {
  llvm::Type* const pointer = builder.getPtrTy();
  llvm::Type* const word = builder.getInt64Ty();
  function = llvm::Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), {pointer, pointer, pointer, word, word}, false),
      llvm::Function::ExternalLinkage, name, module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  // Without these, LLVM halves 512-bit vectors on processors where it thinks them slow.
  function->addFnAttr("prefer-vector-width", "512");
  function->addFnAttr("min-legal-vector-width", "512");
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));

  const auto read = [&](llvm::Type* type, int parameter, std::size_t index) {
    return builder.CreateLoad(type,
                              builder.CreateConstGEP1_64(word, function->getArg(parameter), index));
  };
  for (std::size_t k = 0; k < spec.operands.size(); ++k) {
    operands.push_back({read(pointer, 0, k), read(word, 1, 2 * k), read(word, 1, 2 * k + 1)});
  }
  for (const ir::Instruction& instruction : spec.body) {
    if (!index_of(instruction)) continue;
    const std::size_t k = references(instruction).operand.value_or(0);
    operands[k].index_size = read(word, 1, 2 * (operands.size() + k));
    operands[k].index_stride = read(word, 1, 2 * (operands.size() + k) + 1);
  }
  if (spec.takes_cursor()) {
    cursor = read(pointer, 0, operands.size());
    to_next_tile = builder.CreateLoad(
        word, builder.CreatePtrAdd(cursor, constant(offsetof(PrefetchCursor, to_next_tile))));
  }
  words = function->getArg(2);
  rows = function->getArg(3);
  columns = function->getArg(4);
}

void FunctionBuilder::branch(Value* condition, const std::function<void()>& if_true,
                             const std::function<void()>& if_false) {
  llvm::BasicBlock* const arms[] = {codegen::new_block(builder), codegen::new_block(builder)};
  llvm::BasicBlock* const after = codegen::new_block(builder);
  builder.CreateCondBr(condition, arms[0], arms[1]);
  for (llvm::BasicBlock* const arm : arms) {
    builder.SetInsertPoint(arm);
    (arm == arms[0] ? if_true : if_false)();
    builder.CreateBr(after);
  }
  builder.SetInsertPoint(after);
}

Value* FunctionBuilder::min(Value* a, Value* b) {
  return builder.CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
}

Value* FunctionBuilder::advance(Value* pointer, Value* index, Value* stride) {
  return builder.CreatePtrAdd(pointer, builder.CreateMul(index, stride));
}

Value* FunctionBuilder::load(llvm::Type* element, int lanes, Value* pointer, StrideKind stride_kind,
                             Value* stride) {
  llvm::Type* const type = vector_of(element, lanes);
  const auto dense_at = [&](std::int64_t index) {
    return builder.CreateAlignedLoad(type, moved(pointer, element, index), llvm::Align(1));
  };
  if (stride_kind == StrideKind::unit || lanes == 1) return dense_at(0);
  if (stride_kind == StrideKind::reversed) return builder.CreateVectorReverse(dense_at(1 - lanes));

  if (stride_kind == StrideKind::any) {
    return codegen::from_lanes(builder, lanes, [&](int lane) {
      if (lane > 0) pointer = builder.CreatePtrAdd(pointer, stride);
      return builder.CreateAlignedLoad(element, pointer, llvm::Align(1));
    });
  }
  const int step = static_cast<int>(stride_in_elements(stride_kind));
  const int last = (lanes - 1) * step;
  const int lowest = std::min(last, 0);
  return pick(element, lanes, moved(pointer, element, lowest), std::abs(last) + 1,
              [&](int lane) { return lane * step - lowest; });
}

Value* FunctionBuilder::pick(llvm::Type* element, int lanes, Value* pointer, int span,
                             const std::function<int(int)>& source) {
  const int width = std::min(lanes, span);
  Value* result = llvm::PoisonValue::get(vector_of(element, lanes));
  int lowest = span;
  int highest = 0;
  for (int lane = 0; lane < lanes; ++lane) {
    lowest = std::min(lowest, source(lane));
    highest = std::max(highest, source(lane));
  }
  for (int covered = lowest; covered <= highest; covered += width) {
    const int start = std::min(covered, span - width);
    Value* const loaded =
        codegen::resize(builder, load(element, width, moved(pointer, element, start)), lanes);
    result = shuffle(builder, result, loaded, lanes, [&](int lane) {
      if (source(lane) < covered) return lane;
      return source(lane) < start + width ? lanes + source(lane) - start : -1;
    });
  }
  return result;
}

void FunctionBuilder::store(Value* value, Value* pointer, StrideKind stride_kind, Value* stride) {
  const int lanes = lanes_of(value);
  if (stride_kind == StrideKind::any) {
    for (int lane = 0; lane < lanes; ++lane, pointer = builder.CreatePtrAdd(pointer, stride)) {
      builder.CreateAlignedStore(builder.CreateExtractElement(value, lane), pointer,
                                 llvm::Align(1));
    }
    return;
  }
  if (const auto step = static_cast<int>(stride_in_elements(stride_kind)); step > 1 && lanes > 1) {
    for (int first = 0; first <= (lanes - 1) * step; first += lanes) {
      const auto is_written = [&](int i) { return builder.getInt1((first + i) % step == 0); };
      builder.CreateMaskedStore(
          shuffle(builder, value, nullptr, lanes, [&](int i) { return (first + i) / step; }),
          moved(pointer, value->getType(), first), llvm::Align(1),
          codegen::from_lanes(builder, lanes, is_written));
    }
    return;
  }
  if (stride_kind == StrideKind::reversed) {
    value = builder.CreateVectorReverse(value);
    pointer = moved(pointer, value->getType(), 1 - lanes);
  }
  builder.CreateAlignedStore(value, pointer, llvm::Align(1));
}

void FunctionBuilder::prefetch(Value* pointer) {
  // A read, with locality 2 for the second-level cache, of data.
  builder.CreateIntrinsic(llvm::Intrinsic::prefetch, {pointer->getType()},
                          {pointer, builder.getInt32(0), builder.getInt32(2), builder.getInt32(1)});
}

void FunctionBuilder::prefetch_queued(std::int64_t written_bytes) {
  if (spec.queued_bytes == 0) return;
  const std::int64_t count = std::clamp<std::int64_t>(
      written_bytes * spec.queued_bytes / cache_line_bytes / cache_line_bytes, 1,
      PrefetchCursor::most_at_once);
  llvm::Type* const pointer = builder.getPtrTy();
  const auto item = [&](Value* list, std::int64_t i) {
    return builder.CreateConstGEP1_64(pointer, list, i);
  };
  Value* const next = builder.CreateLoad(pointer, cursor);
  codegen::only_if(builder,
                   builder.CreateICmpULT(next, builder.CreateLoad(pointer, item(cursor, 1))), [&] {
                     for (std::int64_t i = 0; i < count; ++i)
                       prefetch(builder.CreateLoad(pointer, item(next, i)));
                     builder.CreateStore(item(next, count), cursor);
                   });
}

void FunctionBuilder::stream(Value* value, Value* pointer, int alignment) {
  llvm::Metadata* const one = llvm::ConstantAsMetadata::get(builder.getInt32(1));
  builder.CreateAlignedStore(value, pointer, llvm::Align(alignment))
      ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                    llvm::MDNode::get(builder.getContext(), one));
}

}  // namespace ridgeline::cpu
