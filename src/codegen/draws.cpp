#include "codegen/draws.h"

#include <llvm/IR/Intrinsics.h>

#include <algorithm>

#include "codegen/control.h"

namespace ridgeline::codegen {
namespace {

using llvm::Value;

constexpr int draws_per_output = 8;
constexpr std::uint64_t low_word = 0xffffffff;

/// One of the two words of the key in a round, from a seed.
Value* key_word(Builder& b, Value* seed, int round, std::size_t i) {
  const std::uint64_t advance = std::uint64_t{core::philox_key_steps[i]} * round;
  return b.CreateAdd(i == 0 ? seed : b.CreateLShr(seed, 32),
                     llvm::ConstantInt::get(seed->getType(), advance));
}

/// Philox for the counters (low, high, stream, 0), with the key words that `key(round, i)` gives.
///
/// Each 32-bit word sits in the low half of a 64-bit lane, whose high half may hold anything. A
/// round is then two widening multiplies, two shifts and four xors, with no shuffle.
template <class Key>
std::array<Value*, 2> philox(Builder& b, Value* low, Value* high, std::uint32_t stream,
                             const Key& key) {
  const auto constant = [&](std::uint64_t value) {
    return llvm::ConstantInt::get(low->getType(), value);
  };
  std::array<Value*, 4> words{low, high, constant(stream), constant(0)};
  const auto product = [&](Value* word, std::uint32_t multiplier) {
    return b.CreateMul(b.CreateAnd(word, low_word), constant(multiplier));
  };
  for (int round = 0; round < core::philox_rounds; ++round) {
    const auto mix = [&](Value* wide, Value* word, std::size_t i) {
      return b.CreateXor(b.CreateLShr(wide, 32), b.CreateXor(word, key(round, i)));
    };
    Value* const first = product(words[0], core::philox_multipliers[0]);
    Value* const second = product(words[2], core::philox_multipliers[1]);
    words = {mix(second, words[1], 0), second, mix(first, words[3], 1), first};
  }
  const auto pack = [&](std::size_t i) {
    return b.CreateOr(b.CreateAnd(words[i], low_word), b.CreateShl(words[i + 1], 32));
  };
  return {pack(0), pack(2)};
}

}  // namespace

std::array<Value*, 2> random_bits(Builder& b, Value* seeds, Value* positions) {
  return philox(b, positions, b.CreateLShr(positions, 32), core::factory_stream,
                [&](int round, std::size_t i) { return key_word(b, seeds, round, i); });
}

DrawEmitter::DrawEmitter(Builder& builder, Value* seed, int register_lanes)
    : builder_(builder), has_vectors_(register_lanes > 1) {
  for (int round = 0; round < core::philox_rounds; ++round) {
    for (std::size_t i = 0; i < core::philox_key_steps.size(); ++i) {
      Value* const word = key_word(builder, seed, round, i);
      scalar_keys_[round][i] = builder.CreateVectorSplat(1, word);
      vector_keys_[round][i] = builder.CreateVectorSplat(register_lanes, word);
    }
  }
}

DrawEmitter::Outputs DrawEmitter::outputs_at(Value* positions) {
  Builder& b = builder_;
  const int count = lanes_of(positions);
  const Keys& keys = count == 1 ? scalar_keys_ : vector_keys_;
  const auto [low, high] =
      philox(b, b.CreateLShr(positions, 3), b.CreateLShr(positions, 35), 0,
             [&](int round, std::size_t i) { return resize(b, keys[round][i], count); });
  return {low, high};
}

/// Each output moved on by `count` draws, from 0 to 7, into the output that follows it.
DrawEmitter::Outputs DrawEmitter::skip_draws(Outputs outputs, Outputs following, Value* count) {
  Builder& b = builder_;
  const int lanes = lanes_of(outputs.low);
  Value* const past_half = b.CreateVectorSplat(lanes, b.CreateICmpUGE(count, b.getInt64(4)));
  Value* const shift = b.CreateVectorSplat(lanes, b.CreateShl(b.CreateAnd(count, 3), 4));
  Value* const first = b.CreateSelect(past_half, outputs.high, outputs.low);
  Value* const second = b.CreateSelect(past_half, following.low, outputs.high);
  Value* const third = b.CreateSelect(past_half, following.high, following.low);
  const auto funnel = [&](Value* low, Value* high) {
    return b.CreateIntrinsic(llvm::Intrinsic::fshr, {low->getType()}, {high, low, shift});
  };
  return {funnel(first, second), funnel(second, third)};
}

Value* DrawEmitter::in_order(Outputs outputs, int lanes) {
  const int count = lanes_of(outputs.low);
  Value* const words = shuffle(builder_, outputs.low, outputs.high, 2 * count,
                               [&](int i) { return i / 2 + (i % 2) * count; });
  llvm::Type* const type = vector_of(builder_.getInt16Ty(), count * draws_per_output);
  return resize(builder_, builder_.CreateBitCast(words, type), lanes);
}

Value* DrawEmitter::biased(Value* draws) { return builder_.CreateXor(draws, 0x8000); }

Value* DrawEmitter::consecutive(Value* position, int lanes) {
  Builder& b = builder_;
  if (lanes == 1) return scattered(b.CreateVectorSplat(1, position));
  const int count = std::max(1, lanes / draws_per_output);
  const auto outputs_from = [&](Value* first, int outputs) {
    return outputs_at(
        b.CreateAdd(b.CreateVectorSplat(outputs, first), ramp(b, 64, outputs, draws_per_output)));
  };
  Value* const skipped = b.CreateAnd(position, draws_per_output - 1);
  if (count == 1 && has_vectors_) {
    const Outputs both = outputs_from(position, 2);
    const auto output = [&](int index) {
      const auto lane = [&](Value* half) { return b.CreateShuffleVector(half, index); };
      return Outputs{lane(both.low), lane(both.high)};
    };
    return biased(in_order(skip_draws(output(0), output(1), skipped), lanes));
  }

  // A position in the middle of an output needs one more, which the idle scalar units work out.
  const Outputs outputs = outputs_from(position, count);
  const auto shifted = [&]() -> Values {
    const std::uint64_t past_end = std::uint64_t{draws_per_output} * count;
    const Outputs last = outputs_from(b.CreateAdd(position, b.getInt64(past_end)), 1);
    const auto next = [&](Value* halves, Value* extra) {
      return shuffle(b, halves, resize(b, extra, count), count, [](int i) { return i + 1; });
    };
    const auto [low, high] =
        skip_draws(outputs, {next(outputs.low, last.low), next(outputs.high, last.high)}, skipped);
    return {low, high};
  };
  const Values chosen = when(b, b.CreateIsNotNull(skipped), shifted, {outputs.low, outputs.high});
  return biased(in_order({chosen[0], chosen[1]}, lanes));
}

Value* DrawEmitter::scattered(Value* positions) {
  Builder& b = builder_;
  const Outputs outputs = outputs_at(positions);
  Value* const half =
      b.CreateSelect(b.CreateIsNull(b.CreateAnd(positions, 4)), outputs.low, outputs.high);
  Value* const draw = b.CreateLShr(half, b.CreateShl(b.CreateAnd(positions, 3), 4));
  return biased(b.CreateTrunc(draw, vector_of(b.getInt16Ty(), lanes_of(positions))));
}

}  // namespace ridgeline::codegen
