// The nest that streams a tile to its place, from the staging buffer or straight from its source.

#include "backend/cpu/jit/function.h"

namespace ridgeline::cpu {

using llvm::Value;

void emit(FunctionBuilder& fn, nest::Drain /*kind*/) {
  codegen::Builder& b = fn.builder;
  Value* const bytes = b.CreateMul(fn.columns, fn.operands[0].column_stride);
  fn.loop(fn.constant(0), fn.rows, 1, [&](Value* row) {
    Value* const to = fn.advance(fn.operands[0].address, row, fn.operands[0].row_stride);
    Value* const from = fn.advance(fn.operands[1].address, row, fn.operands[1].row_stride);
    const auto copy = [&](Value* begin, Value* end) {
      codegen::only_if(b, b.CreateICmpNE(begin, end), [&] {
        b.CreateMemCpy(b.CreatePtrAdd(to, begin), {}, b.CreatePtrAdd(from, begin), {},
                       b.CreateSub(end, begin));
      });
    };
    Value* const to_next_line =
        b.CreateAnd(b.CreateNeg(b.CreatePtrToInt(to, b.getInt64Ty())), cache_line_bytes - 1);
    Value* const head = fn.min(to_next_line, bytes);
    Value* const tail =
        b.CreateAdd(head, b.CreateAnd(b.CreateSub(bytes, head), -std::int64_t{cache_line_bytes}));
    copy(fn.constant(0), head);
    fn.loop(head, tail, cache_line_bytes, [&](Value* at) {
      fn.prefetch_queued(cache_line_bytes);
      fn.stream(fn.load(b.getInt8Ty(), cache_line_bytes, b.CreatePtrAdd(from, at)),
                b.CreatePtrAdd(to, at), cache_line_bytes);
    });
    copy(tail, bytes);
  });
}

}  // namespace ridgeline::cpu
