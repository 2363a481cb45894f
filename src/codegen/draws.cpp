#include "codegen/draws.h"

#include <llvm/IR/Intrinsics.h>

#include <algorithm>

namespace ridgeline::codegen {
namespace {

using llvm::Value;

constexpr int draws_per_block = 8;
constexpr std::uint64_t low_word = 0xffffffff;

}  // namespace

DrawEmitter::DrawEmitter(Builder& builder, Value* seed, int register_lanes)
    : builder_(builder), has_vectors_(register_lanes > 1) {
  std::array<Value*, 2> key{seed, builder.CreateLShr(seed, 32)};
  for (int round = 0; round < core::philox_rounds; ++round) {
    for (std::size_t i = 0; i < key.size(); ++i) {
      const std::uint64_t advance = std::uint64_t{core::philox_key_steps[i]} * round;
      Value* const word = builder.CreateAdd(key[i], builder.getInt64(advance));
      scalar_keys_[round][i] = builder.CreateVectorSplat(1, word);
      vector_keys_[round][i] = builder.CreateVectorSplat(register_lanes, word);
    }
  }
}

// Each 32-bit word sits in the low half of a 64-bit lane, whose high half may hold anything. A
// round is then two widening multiplies, two shifts and four xors, with no shuffle.
DrawEmitter::Blocks DrawEmitter::blocks_at(Value* positions) {
  Builder& b = builder_;
  const int count = lanes_of(positions);
  llvm::Type* const type = positions->getType();
  Value* const zero = llvm::Constant::getNullValue(type);
  std::array<Value*, 4> words{b.CreateLShr(positions, 3), b.CreateLShr(positions, 35), zero, zero};
  const auto product = [&](Value* word, std::uint32_t multiplier) {
    return b.CreateMul(b.CreateAnd(word, low_word), llvm::ConstantInt::get(type, multiplier));
  };
  for (const auto& key : count == 1 ? scalar_keys_ : vector_keys_) {
    const auto mix = [&](Value* wide, Value* word, Value* key_word) {
      return b.CreateXor(b.CreateLShr(wide, 32), b.CreateXor(word, resize(b, key_word, count)));
    };
    Value* const first = product(words[0], core::philox_multipliers[0]);
    Value* const second = product(words[2], core::philox_multipliers[1]);
    words = {mix(second, words[1], key[0]), second, mix(first, words[3], key[1]), first};
  }
  const auto pack = [&](Value* low, Value* high) {
    return b.CreateOr(b.CreateAnd(low, low_word), b.CreateShl(high, 32));
  };
  return {pack(words[0], words[1]), pack(words[2], words[3])};
}

/// Each block moved on by `count` draws, from 0 to 7, into the block that follows it.
DrawEmitter::Blocks DrawEmitter::skip_draws(Blocks blocks, Blocks following, Value* count) {
  Builder& b = builder_;
  const int lanes = lanes_of(blocks.low);
  Value* const past_half = b.CreateVectorSplat(lanes, b.CreateICmpUGE(count, b.getInt64(4)));
  Value* const shift = b.CreateVectorSplat(lanes, b.CreateShl(b.CreateAnd(count, 3), 4));
  Value* const first = b.CreateSelect(past_half, blocks.high, blocks.low);
  Value* const second = b.CreateSelect(past_half, following.low, blocks.high);
  Value* const third = b.CreateSelect(past_half, following.high, following.low);
  const auto funnel = [&](Value* low, Value* high) {
    return b.CreateIntrinsic(llvm::Intrinsic::fshr, {low->getType()}, {high, low, shift});
  };
  return {funnel(first, second), funnel(second, third)};
}

Value* DrawEmitter::in_order(Blocks blocks, int lanes) {
  const int count = lanes_of(blocks.low);
  Value* const words = shuffle(builder_, blocks.low, blocks.high, 2 * count,
                               [&](int i) { return i / 2 + (i % 2) * count; });
  llvm::Type* const type = vector_of(builder_.getInt16Ty(), count * draws_per_block);
  return resize(builder_, builder_.CreateBitCast(words, type), lanes);
}

Value* DrawEmitter::biased(Value* draws) { return builder_.CreateXor(draws, 0x8000); }

Value* DrawEmitter::consecutive(Value* position, int lanes) {
  Builder& b = builder_;
  if (lanes == 1) return scattered(b.CreateVectorSplat(1, position));
  const int count = std::max(1, lanes / draws_per_block);
  const auto blocks_from = [&](Value* first, int blocks) {
    return blocks_at(b.CreateAdd(b.CreateVectorSplat(blocks, first),
                                 ramp(b.getInt64Ty(), blocks, draws_per_block)));
  };
  Value* const skipped = b.CreateAnd(position, draws_per_block - 1);
  if (count == 1 && has_vectors_) {
    const Blocks both = blocks_from(position, 2);
    const auto block = [&](int index) {
      const auto lane = [&](Value* half) { return b.CreateShuffleVector(half, index); };
      return Blocks{lane(both.low), lane(both.high)};
    };
    return biased(in_order(skip_draws(block(0), block(1), skipped), lanes));
  }

  // A position inside a block needs one more block, which the idle scalar units work out.
  const Blocks blocks = blocks_from(position, count);
  llvm::BasicBlock* const aligned = b.GetInsertBlock();
  auto* const unaligned = new_block(b);
  auto* const joined = new_block(b);
  b.CreateCondBr(b.CreateIsNull(skipped), joined, unaligned);

  b.SetInsertPoint(unaligned);
  const std::uint64_t past_end = std::uint64_t{draws_per_block} * count;
  const Blocks last = blocks_from(b.CreateAdd(position, b.getInt64(past_end)), 1);
  const auto next = [&](Value* halves, Value* extra) {
    return shuffle(b, halves, resize(b, extra, count), count, [](int i) { return i + 1; });
  };
  const Blocks shifted =
      skip_draws(blocks, {next(blocks.low, last.low), next(blocks.high, last.high)}, skipped);
  b.CreateBr(joined);

  b.SetInsertPoint(joined);
  const auto either = [&](Value* if_aligned, Value* otherwise) {
    llvm::PHINode* const phi = b.CreatePHI(if_aligned->getType(), 2);
    phi->addIncoming(if_aligned, aligned);
    phi->addIncoming(otherwise, unaligned);
    return phi;
  };
  return biased(
      in_order({either(blocks.low, shifted.low), either(blocks.high, shifted.high)}, lanes));
}

Value* DrawEmitter::scattered(Value* positions) {
  Builder& b = builder_;
  const Blocks blocks = blocks_at(positions);
  Value* const half =
      b.CreateSelect(b.CreateIsNull(b.CreateAnd(positions, 4)), blocks.low, blocks.high);
  Value* const draw = b.CreateLShr(half, b.CreateShl(b.CreateAnd(positions, 3), 4));
  return biased(b.CreateTrunc(draw, vector_of(b.getInt16Ty(), lanes_of(positions))));
}

}  // namespace ridgeline::codegen
