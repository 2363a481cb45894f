// The CUDA kernel in which one thread walks down all the rows of its columns, to reduce, scan or
// scatter along them. So the results have the CPU's bits, and no atomics are needed.

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {
namespace {

using codegen::Values;
using llvm::Value;

void reduce(FunctionBuilder& fn, BodyEmitter& body, const Offsets& start, Value* length) {
  codegen::Builder& b = fn.builder;
  const int lanes = fn.spec.lanes;
  const codegen::Batcher batcher{body, fn.spec.stages[0].batch};
  const auto in_steps_of = [&](int count) {
    return [&, count](Value* first, Values so_far) {
      std::vector<std::pair<Offsets, Loaded>> started;
      for (int i = 0; i < count; ++i) {
        const Offsets offsets = fn.moved(start, fn.constant(0), b.CreateAdd(first, fn.constant(i)));
        started.emplace_back(offsets, body.load_inputs(offsets, lanes));
      }
      for (const auto& [offsets, loaded] : started) {
        body.compute(offsets, loaded, lanes);
        so_far = batcher.add(so_far, body.reduced_value(lanes));
      }
      return so_far;
    };
  };
  // Takes the values from `first` to `end`. With batches, those are one batch.
  const auto take = [&](const Values& state, Value* first, Value* end, int count) {
    return batcher.take(state, [&](const Values& so_far) {
      return codegen::fold(b, first, end, fn.constant(count), so_far, in_steps_of(count));
    });
  };
  const int step = std::max(batcher.batch, fn.spec.unroll);
  Value* const whole = b.CreateAnd(length, fn.constant(-step));
  const auto take_step = [&](Value* first, const Values& state) {
    if (step > fn.spec.unroll)
      return take(state, first, b.CreateAdd(first, fn.constant(step)), fn.spec.unroll);
    // No pass would remove a loop that runs once, and its counters take registers.
    return batcher.take(state,
                        [&](const Values& so_far) { return in_steps_of(step)(first, so_far); });
  };
  Values state = codegen::fold(b, fn.constant(0), whole, fn.constant(step), body.start_state(lanes),
                               take_step);
  if (step > 1) state = take(state, whole, length, 1);
  body.store_at(0, start[0], body.pack(0, body.finish(state)), lanes);
}

void scan_or_scatter(FunctionBuilder& fn, BodyEmitter& body, const Offsets& start, Value* length) {
  const bool scans = !fn.spec.stages[0].body.back().as<ir::inst::Scatter>();
  const auto step = [&](Value* row, const Values& so_far) {
    const Offsets offsets = fn.moved(start, fn.constant(0), row);
    if (scans) body.scanned = so_far[0];
    body.compute(offsets, body.load_inputs(offsets, 1), 1);
    return scans ? Values{body.scanned} : Values{};
  };
  codegen::fold(fn.builder, fn.constant(0), length, fn.constant(1),
                scans ? Values{body.start_scan(1)} : Values{}, step);
}

}  // namespace

void emit_sequential(FunctionBuilder& fn) {
  codegen::Builder& b = fn.builder;
  BodyEmitter body(fn);
  Value* const item = b.CreateAdd(fn.first_item(), fn.thread);
  codegen::only_if(b, b.CreateICmpULT(item, fn.items), [&] {
    const Offsets start = fn.offsets_at(fn.coordinates(item));
    (fn.spec.stages[0].reduce() != nullptr ? reduce : scan_or_scatter)(
        fn, body, start, fn.index_parameter(fn.at.rows()));
  });
}

}  // namespace ridgeline::cuda
