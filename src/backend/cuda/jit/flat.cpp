// The CUDA kernel for layouts that agree. Neighbouring threads take neighbouring vectors.

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {

using llvm::Value;

void emit_flat(FunctionBuilder& fn) {
  codegen::Builder& b = fn.builder;
  const GridSpec& spec = fn.spec;
  BodyEmitter body(fn);

  struct Started {
    Value* exists;
    Offsets offsets;
    Loaded loaded;
  };
  std::vector<Started> started;
  for (std::int64_t i = 0; i < spec.unroll; ++i) {
    Value* const item =
        b.CreateAdd(b.CreateAdd(fn.first_item(), fn.thread), fn.constant(i * spec.threads));
    Value* const exists = b.CreateICmpULT(item, fn.items);
    const Offsets offsets = fn.offsets_at(fn.coordinates(item));
    started.push_back({exists, offsets, codegen::when(b, exists, [&] {
                         return body.load_inputs(offsets, spec.lanes);
                       })});
  }
  for (const Started& one : started) {
    codegen::only_if(b, one.exists, [&] { body.compute(one.offsets, one.loaded, spec.lanes); });
  }

  // The first thread block also takes the elements after the last whole vector.
  if (spec.rank > 1 || spec.lanes == 1) return;
  Value* const has_one =
      b.CreateAnd(b.CreateIsNull(fn.thread_block), b.CreateICmpULT(fn.thread, fn.columns));
  codegen::only_if(b, has_one, [&] {
    const Offsets offsets = fn.moved(fn.offsets_at({fn.items}), fn.thread);
    body.compute(offsets, body.load_inputs(offsets, 1), 1);
  });
}

}  // namespace ridgeline::cuda
