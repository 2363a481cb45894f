// The nest for layouts that agree. Neighbouring threads take neighbouring vectors.

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {

using llvm::Value;

void emit_flat(Frame& frame) {
  codegen::Builder& b = frame.builder;
  const GridSpec& spec = frame.spec;
  BodyEmitter body(frame);

  struct Started {
    Value* exists;
    Offsets offsets;
    Loaded loaded;
  };
  std::vector<Started> started;
  for (std::int64_t i = 0; i < spec.unroll; ++i) {
    Value* const item = b.CreateAdd(b.CreateAdd(frame.first_item(), frame.thread),
                                    frame.constant(i * threads_per_block));
    Value* const exists = b.CreateICmpULT(item, frame.items);
    const Offsets offsets = frame.offsets_at(frame.coordinates(item));
    started.push_back({exists, offsets, codegen::when(b, exists, [&] {
                         return body.load_inputs(offsets, spec.lanes);
                       })});
  }
  for (const Started& one : started) {
    frame.only_if(one.exists, [&] { body.compute(one.offsets, one.loaded, spec.lanes); });
  }

  // The first block also takes the elements after the last whole vector.
  if (spec.rank > 1 || spec.lanes == 1) return;
  Value* const has_one =
      b.CreateAnd(b.CreateIsNull(frame.block), b.CreateICmpULT(frame.thread, frame.columns));
  frame.only_if(has_one, [&] {
    const Offsets offsets = frame.moved(frame.offsets_at({frame.items}), frame.thread);
    body.compute(offsets, body.load_inputs(offsets, 1), 1);
  });
}

}  // namespace ridgeline::cuda
