// The nest that reduces, in the order that ir::Reduction gives, and so to the CPU's bits. Each
// way is a thread, and the ways of one result meet by shuffles within their warp.

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "backend/cuda/jit/body.h"
#include "codegen/accumulator.h"

namespace ridgeline::cuda {
namespace {

using llvm::Value;
using Partials = codegen::Accumulator::Partials;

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
  explicit ReduceEmitter(Frame& frame)
      : frame_(frame),
        b_(frame.builder),
        ways_(frame.spec.reduction.ways),
        body_(frame),
        accumulator_(b_, body_.primitives(), frame.spec.reduction, frame.spec.body,
                     frame.spec.operands[0].dtype),
        way_(b_.CreateURem(frame.thread, frame.constant(ways_))) {}

  void emit() {
    Value* const item =
        b_.CreateAdd(frame_.first_item(), b_.CreateUDiv(frame_.thread, frame_.constant(ways_)));
    Value* const exists = b_.CreateICmpULT(item, frame_.items);
    start_ = frame_.offsets_at(frame_.coordinates(item));
    Value* result = accumulator_.finish(
        codegen::when(b_, exists, [&] { return reduce_way(); }, accumulator_.start(1)));
    for (int half = ways_ / 2; half > 0; half /= 2) {
      result = accumulator_.combine(result, shuffle_down(b_, result, half));
    }
    frame_.only_if(b_.CreateAnd(exists, b_.CreateIsNull(way_)),
                   [&] { body_.store(0, start_[0], result); });
  }

 private:
  /// Adds this way's next `count` values, from the round that starts at `column`.
  Partials add(Partials partials, Value* column, std::int64_t count) {
    std::vector<std::pair<Offsets, Loaded>> started;
    for (std::int64_t i = 0; i < count; ++i) {
      Value* const own = b_.CreateAdd(b_.CreateAdd(column, way_), frame_.constant(i * ways_));
      const Offsets offsets = frame_.moved(start_, own);
      started.emplace_back(offsets, body_.load_inputs(offsets, 1));
    }
    for (const auto& [offsets, loaded] : started) {
      partials = accumulator_.add(partials, body_.compute(offsets, loaded, 1));
    }
    return partials;
  }

  Partials reduce_way() {
    Partials partials = accumulator_.start(1);
    Value* done = frame_.constant(0);
    const auto in_rounds_of = [&](std::int64_t count) {
      Value* const end = b_.CreateAnd(frame_.columns, frame_.constant(-count * ways_));
      partials = codegen::fold(
          b_, done, end, frame_.constant(count * ways_), partials,
          [&](Value* column, const Partials& before) { return add(before, column, count); });
      done = end;
    };
    if (frame_.spec.unroll > 1) in_rounds_of(frame_.spec.unroll);
    in_rounds_of(1);
    if (ways_ == 1) return partials;
    // The values left over go to the last ways.
    Value* const last_round = b_.CreateSub(frame_.columns, frame_.constant(ways_));
    return codegen::when(
        b_, b_.CreateICmpSGE(b_.CreateAdd(last_round, way_), done),
        [&] { return add(partials, last_round, 1); }, partials);
  }

  Frame& frame_;
  codegen::Builder& b_;
  int ways_;
  BodyEmitter body_;
  codegen::Accumulator accumulator_;
  Value* way_;
  Offsets start_;
};

}  // namespace

void emit_reduced(Frame& frame) { ReduceEmitter(frame).emit(); }

}  // namespace ridgeline::cuda
