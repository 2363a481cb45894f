// The CUDA kernel that reduces, in the order that ir::Reduced gives, and so to the CPU's bits. Each
// partial result has a thread, and those of one result are merged by shuffles within their warp.

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {
namespace {

using llvm::Value;
using State = codegen::Values;

/// The one-lane `value` of the thread `distance` above. The whole warp must come here.
Value* shuffle_down(codegen::Builder& b, Value* value, int distance) {
  const unsigned bits = value->getType()->getScalarSizeInBits();
  Value* const whole =
      b.CreateBitCast(b.CreateExtractElement(value, std::uint64_t{0}), b.getIntNTy(bits));
  Value* result = b.getIntN(bits, 0);
  for (unsigned shift = 0; shift < bits; shift += 32) {
    Value* const word = b.CreateZExtOrTrunc(b.CreateLShr(whole, shift), b.getInt32Ty());
    Value* const moved =
        b.CreateIntrinsic(llvm::Intrinsic::nvvm_shfl_sync_down_i32, {},
                          {b.getInt32(~0U), word, b.getInt32(distance), b.getInt32(31)});
    result = b.CreateOr(result, b.CreateShl(b.CreateZExtOrTrunc(moved, whole->getType()), shift));
  }
  return b.CreateVectorSplat(1, b.CreateBitCast(result, value->getType()->getScalarType()));
}

/// The state of partial result number `partial`, for the reduction whose operands begin at `start`.
State reduce_partial(FunctionBuilder& fn, BodyEmitter& body, const Offsets& start, Value* partial) {
  codegen::Builder& b = fn.builder;
  const int partials = fn.spec.partials;
  // Adds this thread's next `count` values, from the round that starts at `column`.
  const auto add = [&](State state, Value* column, std::int64_t count) {
    std::vector<std::pair<Offsets, Loaded>> started;
    for (std::int64_t i = 0; i < count; ++i) {
      Value* const own = b.CreateAdd(b.CreateAdd(column, partial), fn.constant(i * partials));
      const Offsets offsets = fn.moved(start, own);
      started.emplace_back(offsets, body.load_inputs(offsets, 1));
    }
    for (const auto& [offsets, loaded] : started) {
      body.compute(offsets, loaded, 1);
      state = body.update(state, body.reduced_value(1));
    }
    return state;
  };
  State state = body.start_state(1);
  Value* done = fn.constant(0);
  const auto in_rounds_of = [&](std::int64_t count) {
    Value* const end = b.CreateAnd(fn.columns, fn.constant(-count * partials));
    state = codegen::fold(
        b, std::exchange(done, end), end, fn.constant(count * partials), state,
        [&](Value* column, const State& before) { return add(before, column, count); });
  };
  if (fn.spec.unroll > 1) in_rounds_of(fn.spec.unroll);
  in_rounds_of(1);
  if (partials == 1) return state;
  // The values left over go to the last partial results.
  Value* const last_round = b.CreateSub(fn.columns, fn.constant(partials));
  Value* const has_one = b.CreateICmpSGE(b.CreateAdd(last_round, partial), done);
  return codegen::when(b, has_one, [&] { return add(state, last_round, 1); }, state);
}

}  // namespace

void emit_reduced(FunctionBuilder& fn) {
  codegen::Builder& b = fn.builder;
  BodyEmitter body(fn);
  Value* const partials = fn.constant(fn.spec.partials);
  Value* const partial = b.CreateURem(fn.thread, partials);
  Value* const item = b.CreateAdd(fn.first_item(), b.CreateUDiv(fn.thread, partials));
  Value* const exists = b.CreateICmpULT(item, fn.items);
  const Offsets start = fn.offsets_at(fn.coordinates(item));
  const auto reduce = [&] { return reduce_partial(fn, body, start, partial); };
  Value* result = body.finish(codegen::when(b, exists, reduce, body.start_state(1)));
  for (int half = fn.spec.partials / 2; half > 0; half /= 2)
    result = body.merge(result, shuffle_down(b, result, half));
  codegen::only_if(b, b.CreateAnd(exists, b.CreateIsNull(partial)),
                   [&] { body.store_at(0, start[0], result); });
}

}  // namespace ridgeline::cuda
