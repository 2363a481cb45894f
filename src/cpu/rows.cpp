// The nest that runs a body over rows, with vectors along the columns.
//
// A row is a main loop of several vectors a turn, and then single vectors, of which the last is
// drawn back to end on the row's last element. So no lane is idle, and nothing needs a mask but an
// in-place store. Only a row that is shorter than one vector goes an element at a time.

#include <algorithm>
#include <map>

#include "codegen/draws.h"
#include "codegen/primitives.h"
#include "cpu/frame.h"

namespace ridgeline::cpu {
namespace {

using graph::Instruction;
using graph::Primitive;
using llvm::Value;
using plan::Stepping;

/// How often an instruction's value changes, and so where it is emitted.
enum class Varies : std::uint8_t { never, by_row, by_column };

class RowsEmitter {
 public:
  RowsEmitter(Frame& frame, const plan::CodeSpec& spec, const Target& target)
      : frame_(frame),
        b_(frame.builder),
        spec_(spec),
        target_(target),
        primitives_(b_, target.converts_float16),
        values_(spec.body.size()),
        splats_(spec.body.size()),
        row_(spec.operands.size()) {
    for (const Instruction& instruction : spec.body) varies_.push_back(classify(instruction));
  }

  void emit() {
    emit_hoisted(Varies::never);
    for (const Instruction& instruction : spec_.body) {
      if (instruction.primitive != Primitive::draw) continue;
      const std::int32_t seed = instruction.inputs[0];
      draws_.try_emplace(seed, b_, b_.CreateExtractElement(values_[seed], std::uint64_t{0}),
                         target_.vector_bytes / 8);
    }
    frame_.loop(frame_.constant(0), frame_.rows, 1, [&](Value* row) {
      for (std::size_t k = 0; k < row_.size(); ++k) {
        row_[k] = frame_.advance(frame_.operands[k].address, row, frame_.operands[k].row_stride);
      }
      emit_hoisted(Varies::by_row);
      const auto by_element = [&] {
        frame_.loop(frame_.constant(0), frame_.columns, 1, [&](Value* at) { emit_step({at, 1}); });
      };
      if (spec_.lanes == 1) return by_element();
      frame_.branch(b_.CreateICmpSLT(frame_.columns, frame_.constant(spec_.lanes)), by_element,
                    [&] { spec_.streaming ? emit_streaming_row() : emit_row(); });
    });
  }

 private:
  struct Step {
    Value* column;
    int lanes;
    bool streaming = false;
    Value* done = nullptr;  ///< how many leading lanes hold their results already
  };

  Varies classify(const Instruction& instruction) const {
    if (instruction.primitive == Primitive::store) return Varies::by_column;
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

  int main_lanes() const { return spec_.lanes * spec_.unroll; }

  void emit_row() {
    Value* main_end = frame_.constant(0);
    if (spec_.unroll > 1) {
      main_end = b_.CreateAnd(frame_.columns, -std::int64_t{main_lanes()});
      frame_.loop(frame_.constant(0), main_end, main_lanes(),
                  [&](Value* at) { emit_step({at, main_lanes()}); });
    }
    Value* const last = b_.CreateSub(frame_.columns, frame_.constant(spec_.lanes));
    frame_.loop(main_end, frame_.columns, spec_.lanes, [&](Value* wanted) {
      Value* const at = frame_.min(wanted, last);
      emit_step({at, spec_.lanes, false, spec_.in_place ? b_.CreateSub(wanted, at) : nullptr});
    });
  }

  int stream_alignment(DType dtype) const {
    return static_cast<int>(
        std::min<std::int64_t>(target_.vector_bytes, main_lanes() * itemsize(dtype)));
  }

  /// Whole cache lines stream; the two ends take ordinary stores, and never share a line with them.
  void emit_streaming_row() {
    const auto constant = [&](std::int64_t value) { return frame_.constant(value); };
    const auto is_sliver = [&](Value* count) {
      return b_.CreateICmpULT(b_.CreateSub(count, constant(1)), constant(spec_.lanes - 1));
    };
    const auto address_bits = [&](Value* pointer) {
      return b_.CreatePtrToInt(pointer, b_.getInt64Ty());
    };
    const std::int64_t item = itemsize(spec_.operands[0].dtype);
    const std::int64_t line = plan::cache_line_bytes / item;
    const std::int64_t granule = std::max<std::int64_t>(line, main_lanes());

    Value* head =
        b_.CreateUDiv(b_.CreateAnd(b_.CreateNeg(address_bits(row_[0])), plan::cache_line_bytes - 1),
                      constant(item));
    head = b_.CreateSelect(is_sliver(head), b_.CreateAdd(head, constant(line)), head);
    Value* const rest = b_.CreateSub(frame_.columns, head);
    Value* count = b_.CreateAnd(rest, -granule);
    count = b_.CreateSelect(is_sliver(b_.CreateSub(rest, count)),
                            b_.CreateSub(count, constant(granule)), count);
    Value* usable = b_.CreateICmpSGT(count, constant(0));
    for (const Instruction& store : spec_.body) {
      if (store.primitive != Primitive::store) continue;
      Value* const first = address_bits(address(store.immediate, head));
      usable = b_.CreateAnd(
          usable, b_.CreateIsNull(b_.CreateAnd(first, stream_alignment(store.dtype) - 1)));
    }
    head = b_.CreateSelect(usable, head, constant(0));
    Value* const main_end = b_.CreateSelect(usable, b_.CreateAdd(head, count), constant(0));
    frame_.loop(head, main_end, main_lanes(),
                [&](Value* at) { emit_step({at, main_lanes(), true}); });

    // One loop serves both ends: it counts up to 0 through the head, and on through the tail.
    Value* const tail = b_.CreateSub(frame_.columns, main_end);
    Value* const last = b_.CreateSub(frame_.columns, constant(spec_.lanes));
    Value* const begin = b_.CreateAnd(b_.CreateNeg(head), -std::int64_t{spec_.lanes});
    frame_.loop(begin, tail, spec_.lanes, [&](Value* turn) {
      Value* const in_head =
          frame_.min(b_.CreateSub(turn, begin), b_.CreateSub(head, constant(spec_.lanes)));
      Value* const in_tail = frame_.min(b_.CreateAdd(main_end, turn), last);
      emit_step({b_.CreateSelect(b_.CreateIsNeg(turn), in_head, in_tail), spec_.lanes});
    });
  }

  /// Computes one lane of each instruction at this level, and spreads it for the loops within.
  void emit_hoisted(Varies level) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (varies_[i] != level) continue;
      values_[i] = emit_instruction(spec_.body[i], {frame_.constant(0), 1});
      splats_[i] = codegen::resize(b_, values_[i], spec_.lanes);
    }
  }

  void emit_step(const Step& step) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (varies_[i] == Varies::by_column) values_[i] = emit_instruction(spec_.body[i], step);
    }
  }

  Value* input(std::int32_t position, int lanes) {
    if (varies_[position] == Varies::by_column || lanes == 1) return values_[position];
    return codegen::resize(b_, splats_[position], lanes);
  }

  Value* address(std::size_t operand, Value* column, bool draws = false) {
    const auto& [dtype, stepping] = spec_.operands[operand];
    Value* const stride =
        stepping == Stepping::any
            ? frame_.operands[operand].column_stride
            : frame_.constant(plan::elements_per_step(stepping) * (draws ? 1 : itemsize(dtype)));
    return frame_.advance(row_[operand], column, stride);
  }

  Value* load_stored(std::size_t operand, const Step& step) {
    const auto& [dtype, stepping] = spec_.operands[operand];
    return frame_.load(primitives_.stored_type(dtype), step.lanes, address(operand, step.column),
                       stepping, frame_.operands[operand].column_stride);
  }

  Value* emit_draw(const Instruction& draw, const Step& step) {
    codegen::DrawEmitter& draws = draws_.at(draw.inputs[0]);
    Value* const position =
        b_.CreatePtrToInt(address(draw.immediate, step.column, true), b_.getInt64Ty());
    if (spec_.operands[draw.immediate].stepping != Stepping::any) {
      return draws.consecutive(position, step.lanes);
    }
    Value* const stride =
        b_.CreateVectorSplat(step.lanes, frame_.operands[draw.immediate].column_stride);
    return draws.scattered(
        b_.CreateAdd(b_.CreateVectorSplat(step.lanes, position),
                     b_.CreateMul(codegen::ramp(b_.getInt64Ty(), step.lanes), stride)));
  }

  void emit_store(const Instruction& store, const Step& step) {
    const std::size_t operand = store.immediate;
    Value* value = primitives_.to_stored(store.dtype, input(store.inputs[0], step.lanes));
    if (step.done != nullptr) {
      llvm::Type* const lane = b_.getIntNTy(8 * itemsize(store.dtype));
      Value* const done = b_.CreateVectorSplat(step.lanes, b_.CreateTrunc(step.done, lane));
      value = b_.CreateSelect(b_.CreateICmpSLT(codegen::ramp(lane, step.lanes), done),
                              load_stored(operand, step), value);
    }
    Value* const pointer = address(operand, step.column);
    if (step.streaming) {
      frame_.stream(value, pointer, stream_alignment(store.dtype));
    } else {
      frame_.store(value, pointer, spec_.operands[operand].stepping,
                   frame_.operands[operand].column_stride);
    }
  }

  Value* emit_instruction(const Instruction& instruction, const Step& step) {
    const DType dtype = instruction.dtype;
    switch (instruction.primitive) {
      case Primitive::load:
        return primitives_.from_stored(dtype, load_stored(instruction.immediate, step));
      case Primitive::store:
        emit_store(instruction, step);
        return nullptr;
      case Primitive::number: {
        llvm::Type* const word = b_.getInt64Ty();
        Value* const slot = b_.CreateConstGEP1_64(word, frame_.numbers, instruction.immediate);
        return primitives_.from_word(dtype, b_.CreateLoad(word, slot));
      }
      case Primitive::constant:
        return primitives_.from_word(dtype, b_.getInt64(instruction.immediate));
      case Primitive::draw:
        return emit_draw(instruction, step);
      default:
        break;
    }
    std::array<Value*, 3> inputs{};
    for (int k = 0; k < info(instruction.primitive).inputs; ++k) {
      inputs[k] = input(instruction.inputs[k], step.lanes);
    }
    return primitives_.emit(instruction, spec_.body[instruction.inputs[0]].dtype, inputs);
  }

  Frame& frame_;
  codegen::Builder& b_;
  const plan::CodeSpec& spec_;
  const Target& target_;
  codegen::PrimitiveEmitter primitives_;
  std::map<std::int32_t, codegen::DrawEmitter> draws_;  ///< by the instruction that is their seed
  std::vector<Varies> varies_;
  std::vector<Value*> values_;
  std::vector<Value*> splats_;
  std::vector<Value*> row_;  ///< each operand's address at the start of the current row
};

}  // namespace

void emit_rows(Frame& frame, const plan::CodeSpec& spec, const Target& target) {
  RowsEmitter(frame, spec, target).emit();
}

}  // namespace ridgeline::cpu
