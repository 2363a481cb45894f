#include "backend/cuda/jit/body.h"

#include <algorithm>

#include "backend/cuda/jit/libdevice.h"

namespace ridgeline::cuda {
namespace {

using codegen::Builder;
using codegen::lanes_of;
using codegen::vector_of;
using ir::Instruction;
using ir::Primitive;
using llvm::Value;

/// PTX moves at most four values at once, so small elements travel packed in words.
struct Packing {
  Packing(Builder& builder, DType dtype, int lanes)
      : element_bits(static_cast<int>(8 * itemsize(dtype))),
        per_word(std::clamp(32 / element_bits, 1, lanes)),
        words(lanes / per_word),
        word_type(builder.getIntNTy(element_bits * per_word)),
        alignment(itemsize(dtype) * lanes) {}

  std::uint64_t shift(int lane) const {
    return std::uint64_t{1} * (lane % per_word) * element_bits;
  }

  int element_bits;
  int per_word;
  int words;
  llvm::Type* word_type;
  llvm::Align alignment;
};

Value* gather(Builder& builder, int lanes, const std::function<Value*(int)>& element) {
  Value* vector = nullptr;
  for (int lane = 0; lane < lanes; ++lane) {
    Value* const value = element(lane);
    if (lane == 0) vector = llvm::PoisonValue::get(vector_of(value->getType(), lanes));
    vector = builder.CreateInsertElement(vector, value, lane);
  }
  return vector;
}

}  // namespace

BodyEmitter::BodyEmitter(Frame& frame)
    : frame_(frame), b_(frame.builder), spec_(frame.spec), primitives_(b_, true, call_libdevice) {
  for (const Instruction& instruction : spec_.body) {
    if (instruction.primitive != Primitive::draw) continue;
    const std::int32_t seed = instruction.inputs[0];
    draws_.try_emplace(seed, b_, frame.parameter(frame.at.number(spec_.body[seed].immediate)), 1);
  }
}

Value* BodyEmitter::address(std::size_t operand, Value* offset, int lane) {
  offset = b_.CreateAdd(offset, b_.CreateMul(frame_.column_stride(operand), frame_.constant(lane)));
  return b_.CreateGEP(primitives_.stored_type(spec_.operands[operand].dtype),
                      frame_.parameter(frame_.at.address(operand)), offset);
}

bool BodyEmitter::is_one_access(std::size_t operand, int lanes) const {
  return lanes > 1 && spec_.operands[operand].stepping == Stepping::unit;
}

Value* BodyEmitter::load(std::size_t operand, Value* offset, int lanes) {
  const DType dtype = spec_.operands[operand].dtype;
  llvm::Type* const element = primitives_.stored_type(dtype);
  if (!is_one_access(operand, lanes)) {
    const int distinct = spec_.operands[operand].stepping == Stepping::fixed ? 1 : lanes;
    const auto one = [&](int lane) {
      return b_.CreateLoad(element, address(operand, offset, lane));
    };
    return codegen::resize(b_, gather(b_, distinct, one), lanes);
  }
  const Packing packing(b_, dtype, lanes);
  llvm::Type* const word = packing.per_word > 1 ? packing.word_type : element;
  return b_.CreateAlignedLoad(packing.words > 1 ? vector_of(word, packing.words) : word,
                              address(operand, offset), packing.alignment);
}

Value* BodyEmitter::unpack(std::size_t operand, Value* words, int lanes) {
  const DType dtype = spec_.operands[operand].dtype;
  const Packing packing(b_, dtype, lanes);
  if (!is_one_access(operand, lanes) || packing.per_word == 1) return words;
  return gather(b_, lanes, [&](int lane) {
    Value* const holder =
        packing.words > 1 ? b_.CreateExtractElement(words, lane / packing.per_word) : words;
    return b_.CreateTrunc(b_.CreateLShr(holder, packing.shift(lane)),
                          primitives_.stored_type(dtype));
  });
}

void BodyEmitter::store(std::size_t operand, Value* offset, Value* stored) {
  const int lanes = lanes_of(stored);
  if (!is_one_access(operand, lanes)) {
    for (int lane = 0; lane < lanes; ++lane) {
      b_.CreateStore(b_.CreateExtractElement(stored, lane), address(operand, offset, lane));
    }
    return;
  }
  const Packing packing(b_, spec_.operands[operand].dtype, lanes);
  const auto word = [&](int index) {
    Value* bits = llvm::Constant::getNullValue(packing.word_type);
    for (int lane = index * packing.per_word; lane < (index + 1) * packing.per_word; ++lane) {
      Value* const element =
          b_.CreateZExt(b_.CreateExtractElement(stored, lane), packing.word_type);
      bits = b_.CreateOr(b_.CreateShl(element, packing.shift(lane)), bits);
    }
    return bits;
  };
  if (packing.per_word > 1) stored = packing.words > 1 ? gather(b_, packing.words, word) : word(0);
  b_.CreateAlignedStore(stored, address(operand, offset), packing.alignment);
}

Loaded BodyEmitter::load_inputs(const Offsets& offsets, int lanes) {
  Loaded loaded(offsets.size(), nullptr);
  for (const Instruction& instruction : spec_.body) {
    const std::size_t k = instruction.immediate;
    if (instruction.primitive == Primitive::load && !spec_.operands[k].staged) {
      loaded[k] = load(k, offsets[k], lanes);
    }
  }
  return loaded;
}

Value* BodyEmitter::emit_counter(const Instruction& instruction, Value* offset, int lanes) {
  const std::size_t k = instruction.immediate;
  const auto position = [&](int lane) {
    Value* const distance = b_.CreateMul(frame_.column_stride(k), frame_.constant(lane));
    return b_.CreateAdd(frame_.parameter(frame_.at.address(k)),
                        b_.CreateSExt(b_.CreateAdd(offset, distance), b_.getInt64Ty()));
  };
  const int distinct = spec_.operands[k].stepping == Stepping::fixed ? 1 : lanes;
  if (instruction.primitive == Primitive::position) {
    return codegen::resize(b_, gather(b_, distinct, position), lanes);
  }
  codegen::DrawEmitter& draws = draws_.at(instruction.inputs[0]);
  if (is_one_access(k, lanes)) return draws.consecutive(position(0), lanes);
  return codegen::resize(b_, draws.scattered(gather(b_, distinct, position)), lanes);
}

void BodyEmitter::emit_check(const Instruction& check, Value* value) {
  codegen::if_rarely({&b_, b_.CreateIsNull(value)}, [&] {
    Value* const code = frame_.parameter(frame_.at.number(check.immediate));
    b_.CreateStore(b_.CreateTrunc(code, b_.getInt32Ty()), frame_.parameter(frame_.at.fault()),
                   true);
  });
}

Value* BodyEmitter::compute(const Offsets& offsets, const Loaded& loaded, int lanes) {
  Value* first_stored = nullptr;
  std::vector<Value*> values;
  const auto emit = [&](const Instruction& instruction) -> Value* {
    const DType dtype = instruction.dtype;
    const std::size_t k = instruction.immediate;
    std::array<Value*, 3> inputs{};
    for (int i = 0; i < info(instruction.primitive).inputs; ++i) {
      inputs[i] = values[instruction.inputs[i]];
    }
    const auto spread = [&](Value* word) {
      return codegen::resize(b_, primitives_.from_word(dtype, word), lanes);
    };
    switch (instruction.primitive) {
      case Primitive::load:
        return primitives_.from_stored(dtype, unpack(k, loaded[k], lanes));
      case Primitive::store:
        if (k == 0) first_stored = inputs[0];
        if (k != 0 || !spec_.reduction)
          store(k, offsets[k], primitives_.to_stored(dtype, inputs[0]));
        return nullptr;
      case Primitive::number:
        return spread(frame_.parameter(frame_.at.number(k)));
      case Primitive::constant:
        return spread(b_.getInt64(instruction.immediate));
      case Primitive::position:
      case Primitive::draw:
        return emit_counter(instruction, offsets[k], lanes);
      case Primitive::nonzero:
        emit_check(instruction, inputs[0]);
        return inputs[0];
      default:
        return primitives_.emit(instruction, spec_.body[instruction.inputs[0]].dtype, inputs);
    }
  };
  values.reserve(spec_.body.size());
  for (const Instruction& instruction : spec_.body) values.push_back(emit(instruction));
  return first_stored;
}

}  // namespace ridgeline::cuda
