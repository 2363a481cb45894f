#include "codegen/body.h"

#include "core/fail.h"
#include "core/match.h"
#include "core/plain.h"

namespace ridgeline::codegen {

namespace inst = ir::inst;
using llvm::Value;

BodyEmitter::BodyEmitter(Builder& builder, const ir::Body& body, PrimitiveEmitter primitives,
                         int register_lanes)
    : b_(builder),
      body_(body),
      primitives_(std::move(primitives)),
      register_lanes_(register_lanes),
      values_(body.size()),
      broadcasts_(body.size()) {
  for (const ir::Instruction& instruction : body) {
    if (const auto* const reduce = instruction.as<inst::Reduce>()) {
      reduce_ = &instruction;
      combiner_ = combiner_for(reduce->reduction, instruction.dtype);
    }
  }
}

void BodyEmitter::prepare_draws() {
  for (const ir::Instruction& instruction : body_) {
    if (!instruction.as<inst::Draw>()) continue;
    const std::int32_t seed = instruction.inputs[0];
    draws_.try_emplace(seed, b_, read_word(body_[seed].as<inst::Number>()->word), register_lanes_);
  }
}

Value* BodyEmitter::value_of(std::int32_t position, int lanes) {
  const bool is_broadcast = lanes > 1 && broadcasts_[position] != nullptr;
  return is_broadcast ? resize(b_, broadcasts_[position], lanes) : values_[position];
}

void BodyEmitter::hoist(std::size_t position, int lanes) {
  emit(position, 1);
  broadcasts_[position] = resize(b_, values_[position], lanes);
}

void BodyEmitter::emit(std::size_t position, int lanes) {
  const ir::Instruction& instruction = body_[position];
  const DType dtype = instruction.dtype;
  const auto input = [&] { return value_of(instruction.inputs[0], lanes); };
  const auto from_word = [&](Value* word) {
    return resize(b_, primitives_.from_word(dtype, word), lanes);
  };
  Value*& result = values_[position];
  core::match(
      instruction.operation,
      [&](inst::Apply) {
        Values inputs;
        for (const std::int32_t at : instruction.inputs) inputs.push_back(value_of(at, lanes));
        result = primitives_.emit(instruction, body_[instruction.inputs[0]].dtype, inputs);
      },
      [&](inst::Constant it) { result = from_word(b_.getInt64(it.bits)); },
      [&](inst::Number it) { result = from_word(read_word(it.word)); },
      [&](inst::Load it) { result = primitives_.from_stored(dtype, load(it.operand, lanes)); },
      [&](inst::Count it) { result = counts(it.operand, lanes); },
      [&](inst::Draw it) {
        DrawEmitter& draws = draws_.at(instruction.inputs[0]);
        Value* const first = first_of_consecutive(it.operand, lanes);
        result =
            first ? draws.consecutive(first, lanes) : draws.scattered(counts(it.operand, lanes));
      },
      [&](inst::CheckNonzero it) { report(it.word, b_.CreateIsNull(result = input()), dtype); },
      [&](inst::Prefetch it) { prefetch(it.operand, lanes); },
      [&](inst::Store it) { store(it.operand, primitives_.to_stored(dtype, input())); },
      [](inst::Reduce) {},  // The back end takes `reduced_value`.
      [](inst::Parameter) { ensure(false, "only a combiner to have parameters"); });
}

Value* BodyEmitter::spread(Scalar value, DType dtype, int lanes) {
  return resize(b_, primitives_.from_word(dtype, b_.getInt64(core::to_bits(dtype, value))), lanes);
}

Values BodyEmitter::start_state(int lanes) {
  return Values(combiner_.state_size(), spread(combiner_.identity, reduce_->dtype, lanes));
}

Values BodyEmitter::update(Values state, Value* value) {
  state.push_back(primitives_.cast(value, reduced_dtype(), reduce_->dtype));
  return call(combiner_.update, state);
}

Values BodyEmitter::call(const ir::Combiner::Function& function, Values values) {
  const auto at = [&](const auto& positions) {
    Values chosen;
    for (const std::int32_t position : positions) chosen.push_back(values[position]);
    return chosen;
  };
  for (const ir::Instruction& it : std::span(function.body).subspan(values.size())) {
    values.push_back(primitives_.emit(it, function.body[it.inputs[0]].dtype, at(it.inputs)));
  }
  return at(function.results);
}

}  // namespace ridgeline::codegen
