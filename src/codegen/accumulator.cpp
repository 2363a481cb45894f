#include "codegen/accumulator.h"

#include "core/plain.h"

namespace ridgeline::codegen {

using llvm::Value;

Accumulator::Accumulator(Builder& builder, PrimitiveEmitter& primitives, ir::Reduction reduction,
                         const ir::Body& body, DType dtype)
    : builder_(builder), primitives_(primitives), reduction_(reduction), dtype_(dtype) {
  for (const ir::Instruction& instruction : body) {
    if (instruction.primitive == ir::Primitive::store && instruction.immediate == 0) {
      value_dtype_ = body[instruction.inputs[0]].dtype;
    }
  }
}

Value* Accumulator::identity(DType dtype, int lanes) {
  const std::uint64_t bits = core::to_bits(dtype, ir::identity(reduction_.kind, dtype));
  return resize(builder_, primitives_.from_word(dtype, builder_.getInt64(bits)), lanes);
}

Accumulator::Partials Accumulator::start(int lanes) {
  return Partials(reduction_.kind == ir::Reduction::Kind::compensated_sum ? 2 : 1,
                  identity(dtype_, lanes));
}

Value* Accumulator::combine(Value* a, Value* b) {
  return primitives_.emit({reduction_.combiner(), dtype_}, dtype_, std::array{a, b});
}

Accumulator::Partials Accumulator::add(const Partials& partials, Value* values) {
  const Lanes before{&builder_, partials[0]};
  const Lanes value{&builder_, primitives_.cast(values, value_dtype_, dtype_)};
  const Lanes after{&builder_, combine(before.value, value.value)};
  if (partials.size() == 1) return {after.value};
  const Lanes taken = after - before;
  return {after.value,
          (after.with(partials[1]) + ((before - (after - taken)) + (value - taken))).value};
}

Value* Accumulator::finish(const Partials& partials) {
  if (partials.size() == 1) return partials[0];
  const Lanes sum{&builder_, partials[0]};
  const Lanes error{&builder_, partials[1]};
  // An infinite sum has no error to add.
  return (sum + error).unless(error.is_nan(), sum).value;
}

}  // namespace ridgeline::codegen
