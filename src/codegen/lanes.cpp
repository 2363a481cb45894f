#include "codegen/lanes.h"

#include <llvm/IR/MDBuilder.h>

namespace ridgeline::codegen {

llvm::BasicBlock* if_rarely(Lanes condition, const std::function<void()>& emit) {
  Builder& b = *condition.b;
  llvm::BasicBlock* const rare = new_block(b);
  llvm::BasicBlock* const after = new_block(b);
  b.CreateCondBr(b.CreateOrReduce(condition.value), rare, after,
                 llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  b.SetInsertPoint(rare);
  emit();
  llvm::BasicBlock* const end = b.GetInsertBlock();
  b.CreateBr(after);
  b.SetInsertPoint(after);
  return end;
}

Lanes Lanes::unless_rarely(Lanes condition, const std::function<Lanes()>& other) const {
  llvm::BasicBlock* const usual = b->GetInsertBlock();
  llvm::Value* mended = nullptr;
  llvm::BasicBlock* const rare =
      if_rarely(condition, [&] { mended = unless(condition, other()).value; });
  llvm::PHINode* const either = b->CreatePHI(value->getType(), 2);
  either->addIncoming(value, usual);
  either->addIncoming(mended, rare);
  return with(either);
}

}  // namespace ridgeline::codegen
