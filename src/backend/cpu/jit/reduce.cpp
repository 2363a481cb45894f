// The two kinds of nest that reduce, in the order that ir::Reduced gives.

#include "backend/cpu/jit/body.h"

namespace ridgeline::cpu {

using codegen::part_of;
using codegen::Values;
using llvm::Value;

void emit(FunctionBuilder& fn, nest::ReduceRows /*kind*/) {
  codegen::Builder& b = fn.builder;
  BodyEmitter body(fn);
  const int partials = fn.spec.lanes;
  const auto values_at = [&](Value* column, int lanes) {
    body.emit_at({column, lanes});
    return body.reduced_value(lanes);
  };
  Value* const last = b.CreateSub(fn.columns, fn.constant(partials));
  Value* const main_end = b.CreateAnd(fn.columns, -std::int64_t{body.main_lanes()});
  const auto in_main_loop = [&](Value* at, Values state) {
    Value* const values = values_at(at, body.main_lanes());
    for (int first = 0; first < body.main_lanes(); first += partials)
      state = body.update(state, part_of(b, values, first, partials));
    return state;
  };
  // The last vector may overlap the one before. The lanes that do get the identity instead.
  const auto in_tail = [&](Value* wanted, const Values& state) {
    Value* const at = fn.min(wanted, last);
    Value* const values = values_at(at, partials);
    Value* const seen =
        body.done_lanes({at, partials, false, b.CreateSub(wanted, at)}, body.reduced_dtype());
    return body.update(state, b.CreateSelect(seen, body.identity(partials), values));
  };
  fn.loop(fn.constant(0), fn.rows, 1, [&](Value* row) {
    body.start_row(row);
    const Values state = fn.fold(fn.constant(0), main_end, body.main_lanes(),
                                 body.start_state(partials), in_main_loop);
    Value* result = body.finish(fn.fold(main_end, fn.columns, partials, state, in_tail));
    for (int half = partials / 2; half > 0; half /= 2)
      result = body.merge(part_of(b, result, 0, half), part_of(b, result, half, half));
    fn.store(result, body.address(0, fn.constant(0)));
  });
}

void emit(FunctionBuilder& fn, nest::ReduceColumns /*kind*/) {
  BodyEmitter body(fn);
  const auto reduce = [&](const Columns& columns) {
    const auto add_row = [&](Value* row, const Values& state) {
      body.start_row(row);
      body.emit_at(columns);
      return body.update(state, body.reduced_value(columns.lanes));
    };
    Value* const result =
        body.finish(fn.fold(fn.constant(0), fn.rows, 1, body.start_state(columns.lanes), add_row));
    const FunctionBuilder::Operand& output = fn.operands[0];
    fn.store(result, fn.advance(output.address, columns.first, output.column_stride),
             fn.spec.operands[0].stride_kind, output.column_stride);
  };
  body.unless_narrow(reduce, [&] { body.in_vectors(reduce); });
}

}  // namespace ridgeline::cpu
