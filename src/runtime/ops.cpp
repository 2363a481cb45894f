// The operators that tensor.h and ops.h declare but do not define.

#include "ridgeline/ops.h"

#include "core/fail.h"
#include "core/recorder.h"
#include "ops/resolver.h"
#include "ops/table.h"
#include "runtime/dispatch.h"
#include "runtime/eager.h"

namespace ridgeline {

using runtime::list;
using runtime::op;

Tensor add(Operand input, Operand other) { return op<"add">()(input, other); }
Tensor add(Operand input, Operand other, Operand alpha) { return op<"add">()(input, other, alpha); }
Tensor add_out(Tensor& out, Operand input, Operand other, Operand alpha) {
  return op<"add">().call_out(out, list(input, other, alpha));
}
Tensor Tensor::add_(Operand other) const { return op<"add_">()(*this, other); }
Tensor Tensor::add_(Operand other, Operand alpha) const {
  return op<"add_">()(*this, other, alpha);
}

Tensor sub(Operand input, Operand other) { return op<"sub">()(input, other); }
Tensor sub(Operand input, Operand other, Operand alpha) { return op<"sub">()(input, other, alpha); }
Tensor sub_out(Tensor& out, Operand input, Operand other, Operand alpha) {
  return op<"sub">().call_out(out, list(input, other, alpha));
}
Tensor Tensor::sub_(Operand other) const { return op<"sub_">()(*this, other); }
Tensor Tensor::sub_(Operand other, Operand alpha) const {
  return op<"sub_">()(*this, other, alpha);
}

Tensor mul(Operand input, Operand other) { return op<"mul">()(input, other); }
Tensor mul_out(Tensor& out, Operand input, Operand other) {
  return op<"mul">().call_out(out, list(input, other));
}
Tensor Tensor::mul_(Operand other) const { return op<"mul_">()(*this, other); }

Tensor div(Operand input, Operand other) { return op<"div">()(input, other); }
Tensor div_out(Tensor& out, Operand input, Operand other) {
  return op<"div">().call_out(out, list(input, other));
}
Tensor Tensor::div_(Operand other) const { return op<"div_">()(*this, other); }

Tensor neg(const Tensor& input) { return op<"neg">()(input); }
Tensor neg_out(Tensor& out, const Tensor& input) { return op<"neg">().call_out(out, list(input)); }
Tensor Tensor::neg_() const { return op<"neg_">()(*this); }

Tensor dropout(const Tensor& input, Operand p, bool training) {
  return op<"dropout">()(input, p, training);
}
Tensor dropout(const Tensor& input, Operand p, bool training, Generator& generator) {
  if (core::active_recorder != nullptr)
    core::fail<RuntimeError>(
        "dropout: inside fuse, give the generator to the kernel's run() instead");
  const auto& kernel =
      core::lazy([] { return runtime::EagerKernel(ops::only_overload("dropout")); });
  return runtime::call_single(*kernel, list(input, p, training), &generator);
}
Tensor dropout(const Tensor& input, Operand p, bool training, Operand seed, Operand offset) {
  return op<"dropout">()(input, p, training, seed, offset);
}

Tensor Tensor::to(DType dtype, MemoryFormat format) const {
  if (format == MemoryFormat::preserve) return op<"to">()(*this, dtype);
  return op<"to">()(*this, dtype, false, false, format);
}
Tensor Tensor::to(Device device) const { return op<"to">()(*this, device); }
Tensor Tensor::contiguous(MemoryFormat format) const { return op<"contiguous">()(*this, format); }
Tensor Tensor::clone(MemoryFormat format) const { return op<"clone">()(*this, format); }
Tensor Tensor::reshape(Ints sizes) const { return op<"reshape">()(*this, sizes); }
Tensor Tensor::repeat(Ints repeats) const { return op<"repeat">()(*this, repeats); }
Tensor Tensor::copy_(Operand source) const { return op<"copy_">()(*this, source); }
Tensor Tensor::fill_(Operand value) const { return op<"fill_">()(*this, value); }

}  // namespace ridgeline
