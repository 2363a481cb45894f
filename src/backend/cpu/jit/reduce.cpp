// The nest that reduces, in the order that ir::Reduction gives. With several ways, each row is
// reduced along its columns, a way to a lane. With one, each lane reduces a column along the rows.

#include "backend/cpu/jit/body.h"
#include "codegen/accumulator.h"

namespace ridgeline::cpu {
namespace {

using llvm::Value;
using Partials = codegen::Accumulator::Partials;

class ReduceEmitter {
 public:
  ReduceEmitter(Frame& frame, const CodeSpec& spec, const Target& target)
      : frame_(frame),
        b_(frame.builder),
        spec_(spec),
        body_(frame, spec, target),
        sums_(b_, body_.primitives(), spec.reduction, spec.body, spec.operands[0].dtype) {}

  void emit_along_columns() {
    const int ways = spec_.reduction.ways;
    Value* const last = b_.CreateSub(frame_.columns, frame_.constant(ways));
    Value* const whole = b_.CreateAnd(frame_.columns, -std::int64_t{body_.main_lanes()});
    frame_.loop(frame_.constant(0), frame_.rows, 1, [&](Value* row) {
      body_.start_row(row);
      const auto whole_step = [&](Value* at, Partials partials) {
        Value* const values = body_.emit_step({at, body_.main_lanes()});
        for (int first = 0; first < body_.main_lanes(); first += ways) {
          partials = sums_.add(partials, codegen::part_of(b_, values, first, ways));
        }
        return partials;
      };
      // At the row's end a vector is drawn back, and only its last lanes are new.
      const auto last_step = [&](Value* wanted, const Partials& before) {
        Value* const at = frame_.min(wanted, last);
        const Step seen{at, ways, false, b_.CreateSub(wanted, at)};
        return sums_.add(before, b_.CreateSelect(body_.done_lanes(seen, sums_.value_dtype()),
                                                 sums_.identity(sums_.value_dtype(), ways),
                                                 body_.emit_step({at, ways})));
      };
      Value* result = sums_.finish(frame_.fold(
          whole, frame_.columns, ways,
          frame_.fold(frame_.constant(0), whole, body_.main_lanes(), sums_.start(ways), whole_step),
          last_step));
      for (int half = ways / 2; half > 0; half /= 2) {
        result = sums_.combine(codegen::part_of(b_, result, 0, half),
                               codegen::part_of(b_, result, half, half));
      }
      frame_.store(result, body_.address(0, frame_.constant(0)));
    });
  }

  void emit_along_rows() {
    const auto emit = [&](const Step& step) {
      const auto next_row = [&](Value* row, const Partials& before) {
        body_.start_row(row);
        return sums_.add(before, body_.emit_step(step));
      };
      Value* const result = sums_.finish(
          frame_.fold(frame_.constant(0), frame_.rows, 1, sums_.start(step.lanes), next_row));
      const Frame::Operand& output = frame_.operands[0];
      frame_.store(result, frame_.advance(output.address, step.column, output.column_stride),
                   spec_.operands[0].stepping, output.column_stride);
    };
    body_.unless_narrow(emit, [&] { body_.in_vectors(emit); });
  }

 private:
  Frame& frame_;
  codegen::Builder& b_;
  const CodeSpec& spec_;
  BodyEmitter body_;
  codegen::Accumulator sums_;
};

}  // namespace

void emit_reduce(Frame& frame, const CodeSpec& spec, const Target& target) {
  ReduceEmitter emitter(frame, spec, target);
  spec.reduction.ways > 1 ? emitter.emit_along_columns() : emitter.emit_along_rows();
}

}  // namespace ridgeline::cpu
