// The operators that are called most, each bound to one row so that a call chooses no overload.

#include "ridgeline/ops.h"

#include "ops/table.h"
#include "ridgeline/lazy.h"
#include "runtime/eager.h"

namespace ridgeline {
namespace {

using ir::Form;

using runtime::Name;

/// `Index` chooses among overloads.
template <Name Spelling, bool Out = false, std::size_t Index = 0>
const runtime::EagerOperator& op() {
  return core::lazy([] {
    const ir::Overload found = ops::find_overloads(Spelling.text).at(Index);
    return runtime::EagerOperator({found.op, Out ? Form::out : found.form});
  });
}

template <Name Spelling, class... Arguments>
Tensor write_out(Tensor& out, const Arguments&... arguments) {
  return out = op<Spelling, true>()(out, arguments...);
}

}  // namespace

Tensor add(Operand input, Operand other) { return op<"add">()(input, other); }
Tensor add(Operand input, Operand other, Operand alpha) { return op<"add">()(input, other, alpha); }
Tensor add_out(Tensor& out, Operand input, Operand other, Operand alpha) {
  return write_out<"add">(out, input, other, alpha);
}
Tensor Tensor::add_(Operand other) const { return op<"add_">()(*this, other); }
Tensor Tensor::add_(Operand other, Operand alpha) const {
  return op<"add_">()(*this, other, alpha);
}

Tensor sub(Operand input, Operand other) { return op<"sub">()(input, other); }
Tensor sub(Operand input, Operand other, Operand alpha) { return op<"sub">()(input, other, alpha); }
Tensor sub_out(Tensor& out, Operand input, Operand other, Operand alpha) {
  return write_out<"sub">(out, input, other, alpha);
}
Tensor Tensor::sub_(Operand other) const { return op<"sub_">()(*this, other); }
Tensor Tensor::sub_(Operand other, Operand alpha) const {
  return op<"sub_">()(*this, other, alpha);
}

Tensor mul(Operand input, Operand other) { return op<"mul">()(input, other); }
Tensor mul_out(Tensor& out, Operand input, Operand other) {
  return write_out<"mul">(out, input, other);
}
Tensor Tensor::mul_(Operand other) const { return op<"mul_">()(*this, other); }

Tensor div(Operand input, Operand other) { return op<"div">()(input, other); }
Tensor div_out(Tensor& out, Operand input, Operand other) {
  return write_out<"div">(out, input, other);
}
Tensor Tensor::div_(Operand other) const { return op<"div_">()(*this, other); }

Tensor neg(const Tensor& input) { return op<"neg">()(input); }
Tensor neg_out(Tensor& out, const Tensor& input) { return write_out<"neg">(out, input); }
Tensor Tensor::neg_() const { return op<"neg_">()(*this); }

Tensor dropout(const Tensor& input, Operand p, bool training) {
  return op<"dropout">()(input, p, training);
}
Tensor dropout(const Tensor& input, Operand p, bool training, Generator& generator) {
  return op<"dropout">().call(std::array<Argument, 3>{input, p, training}, &generator);
}
Tensor dropout(const Tensor& input, Operand p, bool training, Operand seed, Operand offset) {
  return op<"dropout">()(input, p, training, seed, offset);
}

Tensor Tensor::to(DType dtype, MemoryFormat format) const {
  if (format == MemoryFormat::preserve) return op<"to">()(*this, dtype);
  return op<"to">()(*this, dtype, false, false, format);
}
Tensor Tensor::to(Device device) const { return op<"to", false, 1>()(*this, device); }
Tensor Tensor::contiguous(MemoryFormat format) const { return op<"contiguous">()(*this, format); }
Tensor Tensor::clone(MemoryFormat format) const { return op<"clone">()(*this, format); }
Tensor Tensor::reshape(Ints sizes) const { return op<"reshape">()(*this, sizes); }
Tensor Tensor::repeat(Ints repeats) const { return op<"repeat">()(*this, repeats); }
Tensor Tensor::copy_(Operand source) const { return op<"copy_">()(*this, source); }
Tensor Tensor::fill_(Operand value) const { return op<"fill_">()(*this, value); }

}  // namespace ridgeline
