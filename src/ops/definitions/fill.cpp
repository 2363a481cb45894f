// The operators that write one value, or a count, to every element.

#include <utility>

#include "core/fail.h"
#include "core/plain.h"
#include "ops/pointwise.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {
namespace {

using core::fail;

Value fill_in_place(Call& call) {
  return call.assign(call.tensor(0), fill_value(call, 1, call.tensor(0).dtype));
}

Value zero_in_place(Call& call) { return call.assign(call.tensor(0), Number{0}); }

Value fill(Call& call) {
  const TensorValue& input = call.tensor(0);
  return call.copy(fill_value(call, 1, input.dtype),
                   layout_like(input.layout, MemoryFormat::preserve), input.dtype);
}

/// Stands for the argument before the dtype, in place of a constant to fill with.
constexpr int given = -1;

/// PyTorch's factories end in a dtype, a layout, a device and a flag, from position `options` on.
template <int Filler>
Value filled(Call& call, Layout layout, std::size_t options, DType usual) {
  const DType dtype = call.dtype(options, usual);
  if (call.optional_integer(options + 1).value_or(0) != 0)
    fail<ValueError>("only the strided layout is supported");
  call.place_like(options + 2);
  if (call.optional_integer(options + 3).value_or(0) != 0)
    fail<ValueError>("pinned memory is not supported");
  return call.copy(Filler == given ? fill_value(call, options - 1, dtype) : Number{Filler},
                   std::move(layout), dtype);
}

template <int Filler>
Value fill_like(Call& call) {
  const TensorValue& input = call.tensor(0);
  const std::size_t options = Filler == given ? 2 : 1;
  const MemoryFormat format = call.memory_format(options + 4, MemoryFormat::preserve);
  return filled<Filler>(call, layout_like(input.layout, format), options, input.dtype);
}

template <int Filler>
Value fill_new(Call& call) {
  return filled<Filler>(call, core::contiguous_layout(call.ints(1)), Filler == given ? 3 : 2,
                        call.tensor(0).dtype);
}

template <int Filler>
Value fill_sizes(Call& call) {
  const DType usual =
      Filler == given ? call.default_dtype(call.number(1).value.kind()) : call.default_float();
  return filled<Filler>(call, core::contiguous_layout(call.ints(0)), Filler == given ? 2 : 1,
                        usual);
}

Value scalar_tensor(Call& call) { return filled<given>(call, {}, 1, call.default_float()); }

/// What a script makes of the number in `x[0] = 1.5`.
Value tensor(Call& call) {
  call.place_like(2);
  const Number value = call.number(0);
  const DType dtype = call.dtype(1, call.default_dtype(value.value.kind()));
  return call.copy(is_floating_point(dtype) ? value : checked_for(call, value, dtype), {}, dtype);
}

/// `Count` is how many of start, end and step the row has.
template <std::size_t Count>
Value arange(Call& call) {
  const auto bound = [&](std::size_t position) {
    return call.numbers().pin(call.number(position));
  };
  const Scalar start = Count > 1 ? bound(0) : 0;
  const Scalar end = bound(Count > 1 ? 1 : 0);
  const Scalar step = Count > 2 ? bound(2) : 1;
  const bool real =
      start.is_floating_point() || end.is_floating_point() || step.is_floating_point();
  const DType dtype = call.dtype(Count, real ? call.default_float() : DType::int64);
  call.place_like(Count + 2);
  const Dims sizes{core::range_length(start, end, step, !real)};
  TensorValue result = call.allocate(core::contiguous_layout(sizes), dtype);
  StatementBuilder statement = call.loop(sizes);
  const DType wide = is_floating_point(dtype) ? DType::float64 : DType::int64;
  const Element index = statement.position({1}).to(wide);
  const Element distance = index * statement.read(Number{step}, wide);
  statement.write(result, statement.read(Number{start}, wide) + distance);
  return result;
}

}  // namespace

std::vector<Definition> fill_operators() {
  return {
      {"fill_(Tensor input, Operand value)", "writes one value to every element", writes_input,
       fill_in_place},
      {"zero_(Tensor input)", "writes 0 to every element", writes_input, zero_in_place},
      {"fill(Tensor input, Operand value)", "", is_internal, fill},
      {"zeros_like(Tensor input, *, DType? dtype=None, Int? layout=None, Device? device=None, "
       "Bool? pin_memory=None, MemoryFormat? memory_format=None)",
       "zeros, laid out like input", 0, fill_like<0>},
      {"ones_like(Tensor input, *, DType? dtype=None, Int? layout=None, Device? device=None, Bool? "
       "pin_memory=None, MemoryFormat? memory_format=None)",
       "ones, laid out like input", 0, fill_like<1>},
      {"full_like(Tensor input, Number fill_value, *, DType? dtype=None, Int? layout=None, Device? "
       "device=None, Bool? pin_memory=None, MemoryFormat? memory_format=None)",
       "one value, laid out like input", 0, fill_like<given>},
      {"empty_like(Tensor input, *, DType? dtype=None, Int? layout=None, Device? device=None, "
       "Bool? pin_memory=None, MemoryFormat? memory_format=None)",
       "", is_internal, fill_like<0>},
      {"new_zeros|new_empty(Tensor input, Sizes size, DType? dtype, Int? layout, Device? device, "
       "Bool? pin_memory)",
       "", is_internal, fill_new<0>},
      {"new_ones(Tensor input, Sizes size, DType? dtype, Int? layout, Device? device, Bool? "
       "pin_memory)",
       "", is_internal, fill_new<1>},
      {"new_full(Tensor input, Sizes size, Number fill_value, DType? dtype, Int? layout, Device? "
       "device, Bool? pin_memory)",
       "", is_internal, fill_new<given>},
      {"zeros(Sizes size, DType? dtype, Int? layout, Device? device, Bool? pin_memory)", "",
       is_internal, fill_sizes<0>},
      {"ones(Sizes size, DType? dtype, Int? layout, Device? device, Bool? pin_memory)", "",
       is_internal, fill_sizes<1>},
      {"full(Sizes size, Number fill_value, DType? dtype, Int? layout, Device? device, Bool? "
       "pin_memory)",
       "", is_internal, fill_sizes<given>},
      {"scalar_tensor(Number value, DType? dtype, Int? layout, Device? device, Bool? pin_memory)",
       "", is_internal, scalar_tensor},
      {"tensor(Number value, DType? dtype, Device? device, Bool requires_grad)", "", is_internal,
       tensor},
      {"arange(Number end, DType? dtype, Int? layout, Device? device, Bool? pin_memory)", "",
       is_internal, arange<1>},
      {"arange(Number start, Number end, DType? dtype, Int? layout, Device? device, Bool? "
       "pin_memory)",
       "", is_internal, arange<2>},
      {"arange(Number start, Number end, Number step, DType? dtype, Int? layout, Device? device, "
       "Bool? pin_memory)",
       "", is_internal, arange<3>},
  };
}

}  // namespace ridgeline::ops
