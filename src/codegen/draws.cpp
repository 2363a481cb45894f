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
    : builder_(builder), register_lanes_(register_lanes) {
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

/// `count` outputs from that of `position` on, in order, as twice as many i64.
///
/// The lanes of a register take their outputs in an order that lets each pair of halves stay in its
/// 16 bytes, where shuffles are cheap. With four lanes:
///
///   low    l0 l2 | l1 l3          l0 h0 | l1 h1
///   high   h0 h2 | h1 h3    ->    l2 h2 | l3 h3
Value* DrawEmitter::outputs_from(Value* position, int count) {
  Builder& b = builder_;
  const int width = std::min(count, register_lanes_);
  const int half = (width + 1) / 2;
  const auto distance_in = [&](int lane) {
    const int output = lane / width * width + lane % width / 2 + lane % width % 2 * half;
    return b.getInt64(std::uint64_t{draws_per_output} * output);
  };
  const auto lane_of = [&](int at) {
    return at / width * width + at % half * 2 + at % width / half;
  };
  const auto [low, high] = outputs_at(
      b.CreateAdd(b.CreateVectorSplat(count, position), from_lanes(b, count, distance_in)));
  return shuffle(b, low, high, 2 * count, [&](int i) { return lane_of(i / 2) + i % 2 * count; });
}

/// `wanted` i64 that start `count` draws, from 0 to 7, into `words`, which has two more.
Value* DrawEmitter::skip_draws(Value* words, Value* count, int wanted) {
  Builder& b = builder_;
  Value* const past_half = b.CreateICmpUGE(count, b.getInt64(4));
  const auto from = [&](int first) {
    return b.CreateSelect(b.CreateVectorSplat(wanted, past_half),
                          part_of(b, words, first + 1, wanted), part_of(b, words, first, wanted));
  };
  Value* const shift = b.CreateVectorSplat(wanted, b.CreateShl(b.CreateAnd(count, 3), 4));
  return b.CreateIntrinsic(llvm::Intrinsic::fshr, {shift->getType()}, {from(1), from(0), shift});
}

Value* DrawEmitter::consecutive(Value* position, int lanes) {
  Builder& b = builder_;
  if (lanes == 1) return scattered(b.CreateVectorSplat(1, position));
  const int count = std::max(1, lanes / draws_per_output);
  const auto as_draws = [&](Value* words) {
    llvm::Type* const type = vector_of(b.getInt16Ty(), count * draws_per_output);
    return resize(b, b.CreateBitCast(words, type), lanes);
  };
  Value* const skipped = b.CreateAnd(position, draws_per_output - 1);
  // In a vector, a second output costs nothing.
  if (count == 1 && register_lanes_ > 1)
    return as_draws(skip_draws(outputs_from(position, 2), skipped, 2));

  // A position in the middle of an output needs one more, which the idle scalar units work out.
  Value* const words = outputs_from(position, count);
  const auto shifted = [&]() -> Values {
    const std::uint64_t past_end = std::uint64_t{draws_per_output} * count;
    Value* const last = outputs_from(b.CreateAdd(position, b.getInt64(past_end)), 1);
    Value* const all =
        shuffle(b, words, resize(b, last, 2 * count), 2 * count + 2, std::identity());
    return {skip_draws(all, skipped, 2 * count)};
  };
  return as_draws(when(b, b.CreateIsNotNull(skipped), shifted, {words})[0]);
}

Value* DrawEmitter::scattered(Value* positions) {
  Builder& b = builder_;
  const Outputs outputs = outputs_at(positions);
  Value* const half =
      b.CreateSelect(b.CreateIsNull(b.CreateAnd(positions, 4)), outputs.low, outputs.high);
  Value* const draw = b.CreateLShr(half, b.CreateShl(b.CreateAnd(positions, 3), 4));
  return b.CreateTrunc(draw, vector_of(b.getInt16Ty(), lanes_of(positions)));
}

}  // namespace ridgeline::codegen
