// Views of a part of one dimension. Where the part starts may change from call to call under one
// plan, if the tensor is the caller's.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

using enum Operation;

/// The input's view with `layout`, which starts at the index `first` of the input's `dim`.
TensorValue part_from(Call& call, std::int64_t dim, Number first, Layout layout) {
  const TensorValue& input = call.tensor("input");
  NumberProgram& numbers = call.numbers();
  std::vector<ir::Buffer>& buffers = call.program().buffers;
  const ir::Buffer outer = buffers[input.buffer];
  if (core::numel(layout.sizes) == 0) return with_layout(input, std::move(layout));
  // Fusion must know which elements of an intermediate value are read.
  if (first.slot == Number::constant || !outer.is_external()) {
    numbers.pin(first);
    return with_layout(input, std::move(layout));
  }
  const std::int64_t item = itemsize(input.dtype);
  ir::Shift shift = outer.shift.value_or(ir::Shift{input.buffer, Number{0}});
  shift.bytes = numbers.apply(add, shift.bytes, Number{input.layout.offset * item});
  shift.bytes = numbers.apply(
      add, shift.bytes, numbers.apply(multiply, first, Number{input.layout.strides[dim] * item}));
  layout.offset = 0;
  buffers.push_back({.origin = outer.origin,
                     .dtype = input.dtype,
                     .layout = layout,
                     .device = outer.device,
                     .read_only = outer.read_only,
                     .shift = shift});
  return {static_cast<std::int32_t>(buffers.size() - 1), input.dtype, std::move(layout)};
}

Value slice(Call& call) {
  const Layout& input = call.tensor("input").layout;
  const std::int64_t dim = core::existing_dim(call.integer("dim"), input.rank());
  const std::int64_t step = call.integer("step");
  const bool forward = step > 0;
  const Number start = call.value_or("start", {core::open_start(forward)}).number();
  const Number end = call.value_or("end", {core::open_start(!forward)}).number();
  Layout layout = core::slice(input, dim, start.value.to_int(), end.value.to_int(), step);

  NumberProgram& numbers = call.numbers();
  const Operation clamp = forward ? forward_bound : backward_bound;
  const Number first = numbers.apply(clamp, start, {input.sizes[dim]});
  const Number last = numbers.apply(clamp, end, {input.sizes[dim]});
  numbers.pin(numbers.apply(slice_length, numbers.apply(subtract, last, first), {step}));
  return part_from(call, dim, first, std::move(layout));
}

Value select(Call& call) {
  const Layout& input = call.tensor("input").layout;
  const std::int64_t dim = core::existing_dim(call.integer("dim"), input.rank());
  Layout layout = core::select(input, dim, call.number("index").value.to_int());

  NumberProgram& numbers = call.numbers();
  const Number first = numbers.apply(from_front, call.number("index"), {input.sizes[dim]});
  numbers.pin(numbers.apply(is_up_to, first, {input.sizes[dim] - 1}));
  return part_from(call, dim, first, std::move(layout));
}

Value narrow(Call& call) {
  const Layout& input = call.tensor("input").layout;
  const std::int64_t dim = core::existing_dim(call.integer("dim"), input.rank());
  const std::int64_t size = input.sizes[dim];
  const std::int64_t length = call.integer("length");
  NumberProgram& numbers = call.numbers();
  const Number first = numbers.apply(from_front, call.number("start"), {size});
  if (length < 0 || !numbers.holds(is_up_to, first, {size - length})) {
    fail<IndexError>("{} elements from {} on do not lie in a dimension of size {}", length,
                     call.integer("start"), size);
  }
  const std::int64_t start = first.value.to_int();
  return part_from(call, dim, first, core::slice(input, dim, start, start + length, 1));
}

}  // namespace

extern const Definitions slicing_operators = {
    {"slice(Tensor input, Int dim=0, Int? start=None, Int? end=None, Int step=1)",
     "start:end:step along one dimension", is_view, slice},
    {"select(Tensor input, Int dim, Int index)", "one index along one dimension", is_view, select},
    {"narrow(Tensor input, Int dim, Int start, Int length)",
     "length indices from start on, along one dimension", is_view, narrow},
};

}  // namespace ridgeline::ops
