#include "backend/cpu/jit/body.h"

#include <algorithm>

#include "backend/cpu/jit/sleef.h"

namespace ridgeline::cpu {

using ir::Instruction;
using ir::Primitive;
using llvm::Value;

BodyEmitter::BodyEmitter(Frame& frame, const CodeSpec& spec, const Target& target)
    : frame_(frame),
      b_(frame.builder),
      spec_(spec),
      target_(target),
      primitives_(b_, target.converts_float16, std::bind_front(call_sleef, std::cref(target))),
      values_(spec.body.size()),
      splats_(spec.body.size()),
      row_(spec.operands.size()) {
  for (const Instruction& instruction : spec.body) varies_.push_back(classify(instruction));
  emit_hoisted(Varies::never);
  for (const Instruction& instruction : spec_.body) {
    if (instruction.primitive != Primitive::draw) continue;
    const std::int32_t seed = instruction.inputs[0];
    draws_.try_emplace(seed, b_, b_.CreateExtractElement(values_[seed], std::uint64_t{0}),
                       target_.vector_bytes / 8);
  }
}

BodyEmitter::Varies BodyEmitter::classify(const Instruction& instruction) const {
  if (instruction.primitive == Primitive::store || instruction.primitive == Primitive::prefetch)
    return Varies::by_column;
  if (instruction.reads_operand()) {
    const bool fixed = spec_.operands[instruction.immediate].stepping == Stepping::fixed;
    return fixed ? Varies::by_row : Varies::by_column;
  }
  Varies result = Varies::never;
  for (int k = 0; k < info(instruction.primitive).inputs; ++k) {
    result = std::max(result, varies_[instruction.inputs[k]]);
  }
  return result;
}

/// Computes one lane of each instruction at this level, and spreads it for the loops within.
void BodyEmitter::emit_hoisted(Varies level) {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (varies_[i] != level) continue;
    values_[i] = emit_instruction(spec_.body[i], {frame_.constant(0), 1});
    splats_[i] = codegen::resize(b_, values_[i], spec_.lanes);
  }
}

void BodyEmitter::start_row(Value* row) {
  for (std::size_t k = 0; k < row_.size(); ++k) {
    row_[k] = frame_.advance(frame_.operands[k].address, row, frame_.operands[k].row_stride);
  }
  emit_hoisted(Varies::by_row);
}

Value* BodyEmitter::emit_step(const Step& step) {
  Value* first_stored = nullptr;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Instruction& instruction = spec_.body[i];
    if (instruction.primitive == Primitive::store && instruction.immediate == 0) {
      first_stored = input(instruction.inputs[0], step.lanes);
      if (spec_.reduction) continue;
    }
    if (varies_[i] == Varies::by_column) values_[i] = emit_instruction(instruction, step);
  }
  return first_stored;
}

void BodyEmitter::in_vectors(const std::function<void(const Step&)>& emit) {
  Value* main_end = frame_.constant(0);
  if (spec_.unroll > 1) {
    main_end = b_.CreateAnd(frame_.columns, -std::int64_t{main_lanes()});
    frame_.loop(frame_.constant(0), main_end, main_lanes(),
                [&](Value* at) { emit({at, main_lanes()}); });
  }
  Value* const last = b_.CreateSub(frame_.columns, frame_.constant(spec_.lanes));
  frame_.loop(main_end, frame_.columns, spec_.lanes, [&](Value* wanted) {
    Value* const at = frame_.min(wanted, last);
    emit({at, spec_.lanes, false, spec_.in_place ? b_.CreateSub(wanted, at) : nullptr});
  });
}

void BodyEmitter::unless_narrow(const std::function<void(const Step&)>& emit,
                                const std::function<void()>& otherwise) {
  const auto by_element = [&] {
    frame_.loop(frame_.constant(0), frame_.columns, 1, [&](Value* at) { emit({at, 1}); });
  };
  if (spec_.lanes == 1) return by_element();
  frame_.branch(b_.CreateICmpSLT(frame_.columns, frame_.constant(spec_.lanes)), by_element,
                otherwise);
}

int BodyEmitter::stream_alignment(DType dtype) const {
  return static_cast<int>(
      std::min<std::int64_t>(target_.vector_bytes, main_lanes() * itemsize(dtype)));
}

Value* BodyEmitter::done_lanes(const Step& step, DType dtype) {
  llvm::Type* const lane = b_.getIntNTy(8 * itemsize(dtype));
  return b_.CreateICmpSLT(codegen::ramp(lane, step.lanes),
                          b_.CreateVectorSplat(step.lanes, b_.CreateTrunc(step.done, lane)));
}

Value* BodyEmitter::input(std::int32_t position, int lanes) {
  if (varies_[position] == Varies::by_column || lanes == 1) return values_[position];
  return codegen::resize(b_, splats_[position], lanes);
}

Value* BodyEmitter::address(std::size_t operand, Value* column, bool counter) {
  const auto& [dtype, stepping] = spec_.operands[operand];
  Value* const stride =
      stepping == Stepping::any
          ? frame_.operands[operand].column_stride
          : frame_.constant(elements_per_step(stepping) * (counter ? 1 : itemsize(dtype)));
  return frame_.advance(row_[operand], column, stride);
}

Value* BodyEmitter::load_stored(std::size_t operand, const Step& step) {
  const auto& [dtype, stepping] = spec_.operands[operand];
  return frame_.load(primitives_.stored_type(dtype), step.lanes, address(operand, step.column),
                     stepping, frame_.operands[operand].column_stride);
}

Value* BodyEmitter::number_address(const Instruction& instruction) {
  return b_.CreateConstGEP1_64(b_.getInt64Ty(), frame_.numbers, instruction.immediate);
}

Value* BodyEmitter::emit_counter(const Instruction& instruction, const Step& step) {
  const std::size_t operand = instruction.immediate;
  const bool draws = instruction.primitive == Primitive::draw;
  const bool consecutive = spec_.operands[operand].stepping != Stepping::any;
  Value* const first = b_.CreatePtrToInt(address(operand, step.column, true), b_.getInt64Ty());
  if (draws && consecutive) return draws_.at(instruction.inputs[0]).consecutive(first, step.lanes);
  Value* distances = codegen::ramp(b_.getInt64Ty(), step.lanes);
  if (!consecutive) {
    distances = b_.CreateMul(
        distances, b_.CreateVectorSplat(step.lanes, frame_.operands[operand].column_stride));
  }
  Value* const positions = b_.CreateAdd(b_.CreateVectorSplat(step.lanes, first), distances);
  return draws ? draws_.at(instruction.inputs[0]).scattered(positions) : positions;
}

Value* BodyEmitter::emit_nonzero(const Instruction& check, const Step& step) {
  Value* const value = input(check.inputs[0], step.lanes);
  Value* fails = b_.CreateIsNull(value);
  // In place, the lanes that are done have read results and not inputs.
  if (step.done != nullptr)
    fails = b_.CreateAnd(fails, b_.CreateNot(done_lanes(step, check.dtype)));
  codegen::if_rarely({&b_, fails}, [&] {
    b_.CreateAlignedStore(frame_.constant(1), number_address(check), llvm::Align(8))
        ->setAtomic(llvm::AtomicOrdering::Monotonic);
  });
  return value;
}

void BodyEmitter::emit_prefetch(const Instruction& access, const Step& step, int ahead) {
  Value* const first = address(access.immediate, step.column);
  for (int at = 0; at < step.lanes * itemsize(access.dtype); at += cache_line_bytes) {
    frame_.prefetch(b_.CreatePtrAdd(first, frame_.constant(ahead + at)));
  }
}

void BodyEmitter::emit_store(const Instruction& store, const Step& step) {
  const std::size_t operand = store.immediate;
  Value* value = primitives_.to_stored(store.dtype, input(store.inputs[0], step.lanes));
  if (step.done != nullptr) {
    value = b_.CreateSelect(done_lanes(step, store.dtype), load_stored(operand, step), value);
  }
  Value* const pointer = address(operand, step.column);
  if (step.streaming) {
    frame_.stream(value, pointer, stream_alignment(store.dtype));
  } else {
    frame_.store(value, pointer, spec_.operands[operand].stepping,
                 frame_.operands[operand].column_stride);
  }
}

Value* BodyEmitter::emit_instruction(const Instruction& instruction, const Step& step) {
  const DType dtype = instruction.dtype;
  switch (instruction.primitive) {
    case Primitive::load:
      if (spec_.lookahead > 0 && step.lanes == main_lanes() &&
          spec_.operands[instruction.immediate].stepping == Stepping::unit) {
        emit_prefetch(instruction, step, spec_.lookahead);
      }
      return primitives_.from_stored(dtype, load_stored(instruction.immediate, step));
    case Primitive::store:
      emit_store(instruction, step);
      return nullptr;
    case Primitive::prefetch:
      emit_prefetch(instruction, step, 0);
      return nullptr;
    case Primitive::number:
      return primitives_.from_word(dtype,
                                   b_.CreateLoad(b_.getInt64Ty(), number_address(instruction)));
    case Primitive::constant:
      return primitives_.from_word(dtype, b_.getInt64(instruction.immediate));
    case Primitive::position:
    case Primitive::draw:
      return emit_counter(instruction, step);
    case Primitive::nonzero:
      return emit_nonzero(instruction, step);
    default:
      break;
  }
  std::array<Value*, 3> inputs{};
  for (int k = 0; k < info(instruction.primitive).inputs; ++k) {
    inputs[k] = input(instruction.inputs[k], step.lanes);
  }
  return primitives_.emit(instruction, spec_.body[instruction.inputs[0]].dtype, inputs);
}

}  // namespace ridgeline::cpu
