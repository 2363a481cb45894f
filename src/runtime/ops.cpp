// The operators that cannot be inline: Tensor's methods, and dropout with a generator.

#include "ridgeline/ops.h"

#include "core/fail.h"
#include "core/recorder.h"
#include "ops/resolver.h"
#include "runtime/dispatch.h"
#include "runtime/eager.h"

namespace ridgeline {

using detail::list;
using detail::op;

Tensor Tensor::add_(Operand other) const { return op<"add_">()(*this, other); }
Tensor Tensor::add_(Operand other, Operand alpha) const {
  return op<"add_">()(*this, other, alpha);
}

Tensor Tensor::sub_(Operand other) const { return op<"sub_">()(*this, other); }
Tensor Tensor::sub_(Operand other, Operand alpha) const {
  return op<"sub_">()(*this, other, alpha);
}

Tensor Tensor::mul_(Operand other) const { return op<"mul_">()(*this, other); }

Tensor Tensor::div_(Operand other) const { return op<"div_">()(*this, other); }

Tensor Tensor::neg_() const { return op<"neg_">()(*this); }

Tensor dropout(const Tensor& input, Operand p, bool training, Generator& generator) {
  if (core::active_recorder != nullptr)
    fail<RuntimeError>("dropout: inside fuse, give the generator to the kernel's run() instead");
  const auto& kernel =
      detail::lazy([] { return runtime::EagerKernel(ops::only_overload("dropout")); });
  return runtime::call_single(*kernel, list(input, p, training), &generator);
}

Tensor Tensor::to(DType dtype, MemoryFormat format) const {
  if (format != MemoryFormat::preserve || core::active_recorder != nullptr)
    return op<"to">()(*this, dtype, false, false, format);
  // Resolving the overload would take longer than converting a small tensor, so it is done once.
  const auto& kernel = detail::lazy([] {
    const std::array<ops::Given, 2> given{{{ir::kinds::tensor}, {ir::kinds::dtype}}};
    return runtime::EagerKernel(ops::overloads_of("to", ops::Style::cpp).resolve(given).overload());
  });
  return runtime::call_single(*kernel, list(*this, dtype));
}
Tensor Tensor::to(Device device) const { return op<"to">()(*this, device); }
Tensor Tensor::contiguous(MemoryFormat format) const { return op<"contiguous">()(*this, format); }
Tensor Tensor::clone(MemoryFormat format) const { return op<"clone">()(*this, format); }
Tensor Tensor::view(DType dtype) const { return op<"view">()(*this, dtype); }
Tensor Tensor::reshape(Ints sizes) const { return op<"reshape">()(*this, sizes); }
Tensor Tensor::repeat(Ints repeats) const { return op<"repeat">()(*this, repeats); }
Tensor Tensor::copy_(Operand source) const { return op<"copy_">()(*this, source); }
Tensor Tensor::fill_(Operand value) const { return op<"fill_">()(*this, value); }

}  // namespace ridgeline
