#include "codegen/control.h"

#include <llvm/IR/MDBuilder.h>

namespace ridgeline::codegen {
namespace {

using llvm::BasicBlock;
using llvm::Value;

/// A phi for each value, which has that value on entry from `before`.
Values start_with(Builder& builder, const Values& values, BasicBlock* before) {
  Values phis;
  for (Value* const value : values) {
    llvm::PHINode* const phi = builder.CreatePHI(value->getType(), 2);
    phi->addIncoming(value, before);
    phis.push_back(phi);
  }
  return phis;
}

void add_incoming(const Values& phis, const Values& values, BasicBlock* from) {
  for (std::size_t i = 0; i < phis.size(); ++i) {
    llvm::cast<llvm::PHINode>(phis[i])->addIncoming(values[i], from);
  }
}

}  // namespace

Values fold(Builder& builder, Value* begin, Value* end, Value* step, const Values& initial,
            const std::function<Values(Value*, const Values&)>& emit) {
  BasicBlock* const before = builder.GetInsertBlock();
  BasicBlock* const head = new_block(builder);
  BasicBlock* const after = new_block(builder);
  builder.CreateCondBr(builder.CreateICmpSLT(begin, end), head, after);

  builder.SetInsertPoint(head);
  const Values index = start_with(builder, {begin}, before);
  const Values carried = start_with(builder, initial, before);
  const Values results = emit(index[0], carried);
  Value* const next = builder.CreateNSWAdd(index[0], step);
  BasicBlock* const last = builder.GetInsertBlock();
  add_incoming(index, {next}, last);
  add_incoming(carried, results, last);
  builder.CreateCondBr(builder.CreateICmpSLT(next, end), head, after);

  builder.SetInsertPoint(after);
  Values finals = start_with(builder, initial, before);
  add_incoming(finals, results, last);
  return finals;
}

Values iterate(Builder& builder, const Values& initial,
               const std::function<Value*(const Values&)>& goes_on,
               const std::function<Values(const Values&)>& step) {
  BasicBlock* const before = builder.GetInsertBlock();
  BasicBlock* const head = new_block(builder);
  BasicBlock* const turn = new_block(builder);
  BasicBlock* const after = new_block(builder);
  builder.CreateBr(head);
  builder.SetInsertPoint(head);
  Values carried = start_with(builder, initial, before);
  builder.CreateCondBr(goes_on(carried), turn, after);
  builder.SetInsertPoint(turn);
  const Values results = step(carried);
  add_incoming(carried, results, builder.GetInsertBlock());
  builder.CreateBr(head);
  builder.SetInsertPoint(after);
  return carried;
}

Values when(Builder& builder, Value* condition, const std::function<Values()>& emit,
            const Values& otherwise, Likelihood likelihood) {
  constexpr std::uint32_t usual_weight = (1 << 20) - 1;  // LLVM's own, beside an unlikely branch.
  BasicBlock* const before = builder.GetInsertBlock();
  BasicBlock* const taken = new_block(builder);
  BasicBlock* const after = new_block(builder);
  llvm::MDBuilder metadata(builder.getContext());
  builder.CreateCondBr(
      condition, taken, after,
      likelihood == Likelihood::rare ? metadata.createBranchWeights(1, usual_weight) : nullptr);
  builder.SetInsertPoint(taken);
  Values results = emit();
  BasicBlock* const last = builder.GetInsertBlock();
  builder.CreateBr(after);

  builder.SetInsertPoint(after);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i] == nullptr) continue;
    const bool is_given = i < otherwise.size() && otherwise[i] != nullptr;
    Value* const skipped = is_given ? otherwise[i] : llvm::PoisonValue::get(results[i]->getType());
    const Values either = start_with(builder, {skipped}, before);
    add_incoming(either, {results[i]}, last);
    results[i] = either[0];
  }
  return results;
}

}  // namespace ridgeline::codegen
