// The CUDA kernel in which one thread walks the whole inner dimension for an item, to reduce, scan
// or scatter along it. So the results have the CPU's bits, and no atomics are needed.

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {
namespace {

using codegen::Values;
using llvm::Value;

void reduce(FunctionBuilder& fn, BodyEmitter& body, const Offsets& start) {
  codegen::Builder& b = fn.builder;
  const int lanes = fn.spec.lanes;
  Values state = body.start_state(lanes);
  Value* done = fn.constant(0);
  const auto in_steps_of = [&](int count) {
    const auto step = [&](Value* first, Values so_far) {
      std::vector<std::pair<Offsets, Loaded>> started;
      for (int i = 0; i < count; ++i) {
        const Offsets offsets = fn.moved(start, b.CreateAdd(first, fn.constant(i)));
        started.emplace_back(offsets, body.load_inputs(offsets, lanes));
      }
      for (const auto& [offsets, loaded] : started) {
        body.compute(offsets, loaded, lanes);
        so_far = body.update(so_far, body.reduced_value(lanes));
      }
      return so_far;
    };
    Value* const end = b.CreateAnd(fn.columns, fn.constant(-count));
    state = codegen::fold(b, std::exchange(done, end), end, fn.constant(count), state, step);
  };
  if (fn.spec.unroll > 1) in_steps_of(fn.spec.unroll);
  in_steps_of(1);
  body.store_at(0, start[0], body.finish(state), lanes);
}

void scan_or_scatter(FunctionBuilder& fn, BodyEmitter& body, const Offsets& start) {
  const bool scans = !fn.spec.stages[0].body.back().as<ir::inst::Scatter>();
  const auto step = [&](Value* column, const Values& so_far) {
    const Offsets offsets = fn.moved(start, column);
    if (scans) body.scanned = so_far[0];
    body.compute(offsets, body.load_inputs(offsets, 1), 1);
    return scans ? Values{body.scanned} : Values{};
  };
  codegen::fold(fn.builder, fn.constant(0), fn.columns, fn.constant(1),
                scans ? Values{body.start_scan(1)} : Values{}, step);
}

}  // namespace

void emit_sequential(FunctionBuilder& fn) {
  codegen::Builder& b = fn.builder;
  BodyEmitter body(fn);
  Value* const item = b.CreateAdd(fn.first_item(), fn.thread);
  codegen::only_if(b, b.CreateICmpULT(item, fn.items), [&] {
    const Offsets start = fn.offsets_at(fn.coordinates(item));
    (fn.spec.stages[0].reduce() != nullptr ? reduce : scan_or_scatter)(fn, body, start);
  });
}

}  // namespace ridgeline::cuda
