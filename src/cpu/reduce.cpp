// The nest that reduces, in the order that graph::Reduction gives. With several ways, each row is
// reduced along its columns, a way to a lane. With one, each lane reduces a column along the rows.

#include "core/plain.h"
#include "cpu/body.h"

namespace ridgeline::cpu {
namespace {

using codegen::Lanes;
using graph::Reduction;
using llvm::Value;

class ReduceEmitter {
 public:
  ReduceEmitter(Frame& frame, const plan::CodeSpec& spec, const Target& target)
      : frame_(frame), b_(frame.builder), spec_(spec), body_(frame, spec, target) {
    for (const graph::Instruction& instruction : spec.body) {
      if (instruction.primitive == graph::Primitive::store && instruction.immediate == 0) {
        value_dtype_ = spec.body[instruction.inputs[0]].dtype;
      }
    }
  }

  void emit_along_columns() {
    const int ways = spec_.reduction.ways;
    Value* const last = b_.CreateSub(frame_.columns, frame_.constant(ways));
    Value* const whole = b_.CreateAnd(frame_.columns, -std::int64_t{body_.main_lanes()});
    frame_.loop(frame_.constant(0), frame_.rows, 1, [&](Value* row) {
      body_.start_row(row);
      const auto whole_step = [&](Value* at, Partials partials) {
        Value* const values = body_.emit_step({at, body_.main_lanes()});
        for (int first = 0; first < body_.main_lanes(); first += ways) {
          partials = add(partials, codegen::part_of(b_, values, first, ways));
        }
        return partials;
      };
      // At the row's end a vector is drawn back, and only its last lanes are new.
      const auto last_step = [&](Value* wanted, const Partials& before) {
        Value* const at = frame_.min(wanted, last);
        const Step seen{at, ways, false, b_.CreateSub(wanted, at)};
        return add(before,
                   b_.CreateSelect(body_.done_lanes(seen, value_dtype_),
                                   identity(value_dtype_, ways), body_.emit_step({at, ways})));
      };
      Value* result = finish(frame_.fold(
          whole, frame_.columns, ways,
          frame_.fold(frame_.constant(0), whole, body_.main_lanes(), start(ways), whole_step),
          last_step));
      for (int half = ways / 2; half > 0; half /= 2) {
        result = combine(codegen::part_of(b_, result, 0, half),
                         codegen::part_of(b_, result, half, half));
      }
      frame_.store(result, body_.address(0, frame_.constant(0)));
    });
  }

  void emit_along_rows() {
    const auto emit = [&](const Step& step) {
      const auto next_row = [&](Value* row, const Partials& before) {
        body_.start_row(row);
        return add(before, body_.emit_step(step));
      };
      Value* const result =
          finish(frame_.fold(frame_.constant(0), frame_.rows, 1, start(step.lanes), next_row));
      const Frame::Operand& output = frame_.operands[0];
      frame_.store(result, frame_.advance(output.address, step.column, output.column_stride),
                   spec_.operands[0].stepping, output.column_stride);
    };
    body_.unless_narrow(emit, [&] { body_.in_vectors(emit); });
  }

 private:
  /// The partial results, and for a compensated sum their errors.
  using Partials = Frame::Values;

  DType dtype() const { return spec_.operands[0].dtype; }

  Value* identity(DType type, int lanes) {
    const std::uint64_t bits = core::to_bits(type, graph::identity(spec_.reduction.kind, type));
    return codegen::resize(b_, body_.primitives().from_word(type, b_.getInt64(bits)), lanes);
  }

  Partials start(int lanes) {
    return Partials(spec_.reduction.kind == Reduction::Kind::compensated_sum ? 2 : 1,
                    identity(dtype(), lanes));
  }

  Value* combine(Value* a, Value* b) {
    return body_.primitives().emit({spec_.reduction.combiner(), dtype()}, dtype(),
                                   std::array{a, b});
  }

  Partials add(const Partials& partials, Value* narrow) {
    const Lanes before{&b_, partials[0]};
    const Lanes value{&b_, body_.primitives().cast(narrow, value_dtype_, dtype())};
    const Lanes after{&b_, combine(before.value, value.value)};
    if (partials.size() == 1) return {after.value};
    const Lanes taken = after - before;
    return {after.value,
            (after.with(partials[1]) + ((before - (after - taken)) + (value - taken))).value};
  }

  /// An infinite sum has no error to add.
  Value* finish(const Partials& partials) {
    if (partials.size() == 1) return partials[0];
    const Lanes sum{&b_, partials[0]};
    const Lanes error{&b_, partials[1]};
    return (sum + error).unless(error.is_nan(), sum).value;
  }

  Frame& frame_;
  codegen::Builder& b_;
  const plan::CodeSpec& spec_;
  BodyEmitter body_;
  DType value_dtype_{};
};

}  // namespace

void emit_reduce(Frame& frame, const plan::CodeSpec& spec, const Target& target) {
  ReduceEmitter emitter(frame, spec, target);
  spec.reduction.ways > 1 ? emitter.emit_along_columns() : emitter.emit_along_rows();
}

}  // namespace ridgeline::cpu
