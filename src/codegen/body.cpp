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
      low_bits_(low_bits_of(body)),
      has_bfloat16_(std::ranges::count(body, DType::bfloat16, &ir::Instruction::dtype) > 0),
      values_(body.size()),
      broadcasts_(body.size()) {
  for (const ir::Instruction& instruction : body) {
    if (const auto* const reduce = instruction.as<inst::Reduce>()) {
      reduce_ = &instruction;
      combiner_ = combiner_for(reduce->reduction, instruction.dtype);
      batch_combiner_ = combiner_for(reduce->reduction, reduced_dtype());
    } else if (const auto* const scan = instruction.as<inst::Scan>()) {
      scan_ = &instruction;
      combiner_ = combiner_for(scan->reduction, instruction.dtype);
    } else if (const auto* const scatter = instruction.as<inst::Scatter>();
               scatter && scatter->reduction) {
      combiner_ = combiner_for(*scatter->reduction, body[instruction.inputs[0]].dtype);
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
  if (!is_broadcast) return values_[position];
  Value* const broadcast = resize(b_, broadcasts_[position], lanes);
  return body_[position].dtype == DType::bool_ ? b_.CreateIsNeg(broadcast) : broadcast;
}

void BodyEmitter::hoist(std::size_t position, int lanes) {
  emit(position, 1);
  Value* value = values_[position];
  // LLVM shuffles a vector of bits one bit at a time, so a bool is broadcast as an integer.
  if (body_[position].dtype == DType::bool_)
    value = b_.CreateSExt(value, value->getType()->getWithNewBitWidth(32));
  broadcasts_[position] = resize(b_, value, lanes);
}

void BodyEmitter::emit(std::size_t position, int lanes) {
  const ir::Instruction& instruction = body_[position];
  const DType dtype = instruction.dtype;
  const auto input = [&] { return value_of(instruction.inputs[0], lanes); };
  const auto from_word = [&](Value* word) {
    Value* const value = primitives_.from_word(dtype, word);
    const bool may_be_rounded = dtype == DType::float32 && has_bfloat16_;
    return resize(b_, may_be_rounded ? with_short_nan({&b_, value}).value : value, lanes);
  };
  Value*& result = values_[position];
  core::match(
      instruction.operation,
      [&](inst::Apply) {
        Values inputs;
        for (const std::int32_t at : instruction.inputs) inputs.push_back(value_of(at, lanes));
        result = primitives_.emit(instruction, body_[instruction.inputs[0]].dtype, inputs,
                                  low_bits_[instruction.inputs[0]]);
      },
      [&](inst::Constant it) { result = from_word(b_.getInt64(it.bits)); },
      [&](inst::Number it) { result = from_word(read_word(it.word)); },
      [&](inst::Load it) { result = primitives_.from_stored(dtype, load(it.operand, lanes)); },
      [&](inst::Gather it) {
        result = primitives_.from_stored(dtype,
                                         gather(it.operand, values_[instruction.inputs[0]], lanes));
      },
      [&](inst::Count it) { result = counts(it.operand, lanes); },
      [&](inst::Draw it) {
        DrawEmitter& draws = draws_.at(instruction.inputs[0]);
        Value* const first = first_of_consecutive(it.operand, lanes);
        result =
            first ? draws.consecutive(first, lanes) : draws.scattered(counts(it.operand, lanes));
      },
      [&](inst::CheckNonzero it) { report(it.word, {b_.CreateIsNull(result = input()), dtype}); },
      [&](inst::CheckIndex) { result = check_index(instruction, lanes); },
      [&](inst::Scan) { result = scanned = merge(scanned, input()); },
      [&](inst::Scatter) {
        scatter(values_[instruction.inputs[1]],
                primitives_.to_stored(body_[instruction.inputs[0]].dtype, input()));
      },
      [&](inst::Prefetch it) { prefetch(it.operand, lanes); },
      [&](inst::Store it) { store(it.operand, primitives_.to_stored(dtype, input())); },
      [](inst::Reduce) {},  // The back end takes `reduced_value`.
      [](inst::Parameter) { ensure(false, "only a combiner to have parameters"); });
}

Value* BodyEmitter::check_index(const ir::Instruction& instruction, int lanes) {
  const auto input = [&](std::size_t i) {
    return Lanes{&b_, value_of(instruction.inputs[i], lanes)};
  };
  const Lanes index = input(0);
  const Lanes low = input(1);
  const Lanes size = input(2);
  const Lanes failing = index.with(b_.CreateICmpUGE((index - low).value, (size - low).value));
  const auto fail = [&] {
    report(instruction.as<inst::CheckIndex>()->word,
           {failing.value, DType::int64, index.value, low.value, size.value});
    return index.like(-0x1p63);
  };
  return index.unless_rarely(failing, fail).value;
}

Value* BodyEmitter::first_failing(Value* failing, Value* values) {
  int lane = lanes_of(values) - 1;
  Value* found = b_.CreateExtractElement(values, lane);
  while (lane-- > 0) {
    found = b_.CreateSelect(b_.CreateExtractElement(failing, lane),
                            b_.CreateExtractElement(values, lane), found);
  }
  return found;
}

Value* BodyEmitter::scattered(Value* old, Value* value) {
  const ir::Instruction& write = body_.back();
  if (!write.as<inst::Scatter>()->reduction) return value;
  const DType merged = body_[write.inputs[0]].dtype;
  Value* const result =
      merge(primitives_.cast(primitives_.from_stored(write.dtype, old), write.dtype, merged),
            primitives_.from_stored(merged, value));
  return primitives_.to_stored(write.dtype, primitives_.cast(result, merged, write.dtype));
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

Values BodyEmitter::start_batch(int lanes) {
  // A sum from -0 needs one addition fewer, and changes no total.
  if (reduce_->as<inst::Reduce>()->reduction == ir::Reduction::sum)
    return {spread(-0.0, reduced_dtype(), lanes)};
  return Values(batch_combiner_.state_size(), identity(lanes));
}

Values BodyEmitter::update_batch(Values batch, Value* value) {
  batch.push_back(value);
  return call(batch_combiner_.update, batch);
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

Values Batcher::add(const Values& so_far, Value* value) const {
  return batch == 1 ? body.update(so_far, value) : body.update_batch(so_far, value);
}

Values Batcher::take(const Values& state, const std::function<Values(const Values&)>& fill) const {
  if (batch == 1) return fill(state);
  return body.update(state, body.finish_batch(fill(body.start_batch(lanes_of(state[0])))));
}

}  // namespace ridgeline::codegen
