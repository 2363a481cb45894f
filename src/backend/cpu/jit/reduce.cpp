// The two kinds of nest that reduce, in the order that ir::Reduced gives.

#include "backend/cpu/jit/body.h"

namespace ridgeline::cpu {

using codegen::part_of;
using codegen::Values;
using llvm::Value;

void emit(FunctionBuilder& fn, nest::ReduceRows kind) {
  codegen::Builder& b = fn.builder;
  BodyEmitter body(fn);
  const codegen::Batcher batcher{body, kind.batch};
  const int partials = fn.spec.lanes;
  const auto values_at = [&](Value* column, int lanes) {
    body.emit_at({column, lanes});
    return body.reduced_value(lanes);
  };
  Value* const last = b.CreateSub(fn.columns, fn.constant(partials));
  const int step = kind.batch > 1 ? kind.batch * partials : body.main_lanes();
  Value* const main_end = b.CreateAnd(fn.columns, -std::int64_t{step});
  const auto in_main_loop = [&](Value* at, Values state) {
    Value* const values = values_at(at, body.main_lanes());
    for (int first = 0; first < body.main_lanes(); first += partials)
      state = batcher.add(state, part_of(b, values, first, partials));
    return state;
  };
  // The last vector may overlap the one before. The lanes that do get the identity instead.
  Value* const whole_end = b.CreateAnd(fn.columns, -std::int64_t{partials});
  Value* const seen =
      body.done_lanes({last, partials, false, b.CreateSub(whole_end, last)}, body.reduced_dtype());
  const auto in_tail = [&](const Values& start) {
    const Values state = fn.fold(
        main_end, whole_end, partials, start,
        [&](Value* at, const Values& it) { return batcher.add(it, values_at(at, partials)); });
    const auto add_last = [&] {
      return batcher.add(state,
                         b.CreateSelect(seen, body.identity(partials), values_at(last, partials)));
    };
    return codegen::when(b, b.CreateICmpNE(whole_end, fn.columns), add_last, state);
  };
  const auto take_step = [&](Value* at, const Values& state) {
    return batcher.take(state, [&](Values so_far) {
      // A body that is small enough to unroll is copied once more, to spare a batch its own loop.
      if (step > 2 * body.main_lanes())
        return fn.fold(at, b.CreateNSWAdd(at, fn.constant(step)), body.main_lanes(), so_far,
                       in_main_loop);
      for (int done = 0; done < step; done += body.main_lanes())
        so_far = in_main_loop(b.CreateNSWAdd(at, fn.constant(done)), so_far);
      return so_far;
    });
  };
  fn.loop(fn.constant(0), fn.rows, 1, [&](Value* row) {
    body.start_row(row);
    const Values state =
        fn.fold(fn.constant(0), main_end, step, body.start_state(partials), take_step);
    const auto take_tail = [&] { return batcher.take(state, in_tail); };
    Value* result =
        body.finish(codegen::when(b, b.CreateICmpNE(main_end, fn.columns), take_tail, state));
    for (int half = partials / 2; half > 0; half /= 2)
      result = body.merge(part_of(b, result, 0, half), part_of(b, result, half, half));
    fn.store(result, body.address(0, fn.constant(0)));
  });
}

void emit(FunctionBuilder& fn, nest::ReduceColumns kind) {
  BodyEmitter body(fn);
  const codegen::Batcher batcher{body, kind.batch};
  const auto reduce = [&](const Columns& columns) {
    const auto add_row = [&](Value* row, const Values& state) {
      body.start_row(row);
      body.emit_at(columns);
      return batcher.add(state, body.reduced_value(columns.lanes));
    };
    const auto add_batch = [&](Value* row, const Values& state) {
      if (kind.batch == 1) return add_row(row, state);
      Value* const end = fn.min(fn.builder.CreateNSWAdd(row, fn.constant(kind.batch)), fn.rows);
      return batcher.take(
          state, [&](const Values& start) { return fn.fold(row, end, 1, start, add_row); });
    };
    Value* const result = body.finish(
        fn.fold(fn.constant(0), fn.rows, kind.batch, body.start_state(columns.lanes), add_batch));
    const FunctionBuilder::Operand& output = fn.operands[0];
    fn.store(result, fn.advance(output.address, columns.first, output.column_stride),
             fn.spec.operands[0].stride_kind, output.column_stride);
  };
  body.unless_narrow(reduce, [&] { body.in_vectors(reduce); });
}

}  // namespace ridgeline::cpu
