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

class ReduceEmitter {
 public:
  explicit ReduceEmitter(FunctionBuilder& fn)
      : fn_(fn),
        b_(fn.builder),
        partials_(fn.spec.partials),
        body_(fn),

        partial_(b_.CreateURem(fn.thread, fn.constant(partials_))) {}

  void emit() {
    Value* const item =
        b_.CreateAdd(fn_.first_item(), b_.CreateUDiv(fn_.thread, fn_.constant(partials_)));
    Value* const exists = b_.CreateICmpULT(item, fn_.items);
    start_ = fn_.offsets_at(fn_.coordinates(item));
    Value* result = body_.finish(
        codegen::when(b_, exists, [&] { return reduce_partial(); }, body_.start_state(1)));
    for (int half = partials_ / 2; half > 0; half /= 2) {
      result = body_.merge(result, shuffle_down(b_, result, half));
    }
    codegen::only_if(b_, b_.CreateAnd(exists, b_.CreateIsNull(partial_)),
                     [&] { body_.store_at(0, start_[0], result); });
  }

 private:
  /// Adds this thread's next `count` values, from the round that starts at `column`.
  State add(State state, Value* column, std::int64_t count) {
    std::vector<std::pair<Offsets, Loaded>> started;
    for (std::int64_t i = 0; i < count; ++i) {
      Value* const own = b_.CreateAdd(b_.CreateAdd(column, partial_), fn_.constant(i * partials_));
      const Offsets offsets = fn_.moved(start_, own);
      started.emplace_back(offsets, body_.load_inputs(offsets, 1));
    }
    for (const auto& [offsets, loaded] : started) {
      body_.compute(offsets, loaded, 1);
      state = body_.update(state, body_.reduced_value(1));
    }
    return state;
  }

  State reduce_partial() {
    State state = body_.start_state(1);
    Value* done = fn_.constant(0);
    const auto in_rounds_of = [&](std::int64_t count) {
      Value* const end = b_.CreateAnd(fn_.columns, fn_.constant(-count * partials_));
      state = codegen::fold(
          b_, done, end, fn_.constant(count * partials_), state,
          [&](Value* column, const State& before) { return add(before, column, count); });
      done = end;
    };
    if (fn_.spec.unroll > 1) in_rounds_of(fn_.spec.unroll);
    in_rounds_of(1);
    if (partials_ == 1) return state;
    // The values left over go to the last partial results.
    Value* const last_round = b_.CreateSub(fn_.columns, fn_.constant(partials_));
    return codegen::when(
        b_, b_.CreateICmpSGE(b_.CreateAdd(last_round, partial_), done),
        [&] { return add(state, last_round, 1); }, state);
  }

  FunctionBuilder& fn_;
  codegen::Builder& b_;
  int partials_;
  BodyEmitter body_;

  Value* partial_;
  Offsets start_;
};

}  // namespace

void emit_reduced(FunctionBuilder& fn) { ReduceEmitter(fn).emit(); }

}  // namespace ridgeline::cuda
