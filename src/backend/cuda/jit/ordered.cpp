// The CUDA kernel that scans or scatters. Each thread walks the ordered dimension for one item, so
// the results have the CPU's bits, and no atomics are needed.

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {

void emit_ordered(FunctionBuilder& fn) {
  using codegen::Values;
  codegen::Builder& b = fn.builder;
  BodyEmitter body(fn);
  const bool scans = !fn.spec.body.back().as<ir::inst::Scatter>();
  llvm::Value* const item = b.CreateAdd(fn.first_item(), fn.thread);
  codegen::only_if(b, b.CreateICmpULT(item, fn.items), [&] {
    const Offsets start = fn.offsets_at(fn.coordinates(item));
    const auto step = [&](llvm::Value* column, const Values& so_far) {
      const Offsets offsets = fn.moved(start, column);
      if (scans) body.scanned = so_far[0];
      body.compute(offsets, body.load_inputs(offsets, 1), 1);
      return scans ? Values{body.scanned} : Values{};
    };
    codegen::fold(b, fn.constant(0), fn.columns, fn.constant(1),
                  scans ? Values{body.start_scan(1)} : Values{}, step);
  });
}

}  // namespace ridgeline::cuda
