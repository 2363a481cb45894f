// The operators that move or convert elements.

#include "core/fail.h"
#include "core/promotion.h"
#include "core/views.h"
#include "ops/call.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {
namespace {

using core::fail;

Value copy_as(Call& call, DType dtype, MemoryFormat format) {
  return call.copy(call[0], layout_like(call.tensor(0).layout, format), dtype);
}

/// Where one overload of `to` has its parameters; -1 for those that it lacks.
struct ToParameters {
  int device = -1;
  int dtype = -1;
  int other = -1;
  int copy = -1;
  int format = -1;
};

template <ToParameters At>
Value to(Call& call) {
  const TensorValue& input = call.tensor(0);
  if (At.device >= 0) call.place_like(At.device);
  if (At.other >= 0) call.place_like(At.other);
  const bool moves = (At.device >= 0 || At.other >= 0) && call.device() != call.device_of(input);
  DType dtype = At.other >= 0 ? call.tensor(At.other).dtype : input.dtype;
  if (At.dtype >= 0) dtype = call.dtype(At.dtype, dtype);
  const MemoryFormat format = call.memory_format(At.format, MemoryFormat::preserve);
  if (dtype == input.dtype && !moves && !call.flag(At.copy) && resembles(input.layout, format)) {
    return input;
  }
  return copy_as(call, dtype, format);
}

Value clone(Call& call) {
  return copy_as(call, call.tensor(0).dtype, call.memory_format(1, MemoryFormat::preserve));
}

Value contiguous(Call& call) {
  const TensorValue& input = call.tensor(0);
  const MemoryFormat format = call.memory_format(1, MemoryFormat::contiguous);
  if (core::is_contiguous(input.layout.sizes, input.layout.strides, format)) return input;
  if (format == MemoryFormat::preserve) fail<RuntimeError>("preserve is no format to convert to");
  return copy_as(call, input.dtype, format);
}

Value copy(Call& call) { return call.assign(call.tensor(0), call[1]); }

Value type_as(Call& call) {
  const DType dtype = call.tensor(1).dtype;
  call.place_like(1);
  const bool stays =
      dtype == call.tensor(0).dtype && call.device() == call.device_of(call.tensor(0));
  return stays ? call[0] : copy_as(call, dtype, MemoryFormat::preserve);
}

Value to_copy(Call& call) {
  call.place_like(3);
  return copy_as(call, call.dtype(1, call.tensor(0).dtype),
                 call.memory_format(6, MemoryFormat::preserve));
}

Value to_float32(Call& call) { return call.invoke("to", {call[0], DType::float32}); }

/// What a script has around each operator under autocast. Its arguments are for CUDA, then the CPU.
bool autocasts(Call& call) { return call.flag(call.device() == Device{} ? 2 : 1); }

Value autocast_down(Call& call) {
  const bool casts = autocasts(call) && call.tensor(0).dtype == DType::float32;
  return casts ? call.invoke("to", {call[0], call[call.device() == Device{} ? 4 : 3]}) : call[0];
}

Value autocast_up(Call& call) {
  const bool casts = autocasts(call) && core::compute_dtype(call.tensor(0).dtype) == DType::float32;
  return casts ? to_float32(call) : call[0];
}

Value flip(Call& call) {
  TensorValue source = call.tensor(0);
  const DimSet dims = dim_set(call.ints(1), source.layout.rank());
  for (std::int64_t d = 0; d < source.layout.rank(); ++d) {
    if (dims[d]) source.layout = core::slice(source.layout, d, {}, {}, -1);
  }
  return call.copy(source, layout_like(call.tensor(0).layout, MemoryFormat::preserve),
                   source.dtype);
}

/// A result of shape `sizes` that holds the elements of `source` in row-major order.
TensorValue copy_reshaped(Call& call, const TensorValue& source, const Dims& sizes) {
  TensorValue result = call.allocate(core::contiguous_layout(sizes), source.dtype);
  if (core::numel(sizes) == 0) return result;
  const Dims& domain = source.layout.sizes;
  StatementBuilder statement = call.loop(domain);
  statement.write({result.buffer, result.dtype, {domain, core::dense_strides(domain)}},
                  statement.read(source, source.dtype));
  return result;
}

Value repeat_interleave(Call& call) {
  TensorValue source = call.tensor(0);
  Layout& layout = source.layout;
  const std::int64_t count = call.integer(1);
  if (count < 0) fail<ValueError>("repeats is {}, but must not be negative", count);
  const bool flattens = call[2].is_none();
  const std::int64_t dim =
      flattens ? layout.rank() - 1 : core::existing_dim(call.integer(2), layout.rank());
  Dims sizes = flattens ? Dims{core::numel(layout.sizes)} : layout.sizes;
  std::int64_t& repeated = sizes[flattens ? 0 : dim];
  repeated = core::checked_multiply(repeated, count);
  if (call.optional_integer(3).value_or(repeated) != repeated) {
    fail<ValueError>("output_size is {}, but the result has {}", call.integer(3), repeated);
  }
  layout.sizes.insert(layout.sizes.begin() + dim + 1, count);
  layout.strides.insert(layout.strides.begin() + dim + 1, 0);
  return copy_reshaped(call, source, sizes);
}

/// A copy over the domain [repeats[0], sizes[0], repeats[1], sizes[1], ...], in which the input
/// does not move along the repeats.
Value repeat_by(Call& call, const Dims& repeats) {
  const TensorValue& input = call.tensor(0);
  const std::int64_t added = std::ssize(repeats) - input.layout.rank();
  if (added < 0 || std::ranges::any_of(repeats, [](std::int64_t count) { return count < 0; })) {
    fail<ValueError>("repeats {} must have a count, of 0 or more, for each dimension of shape {}",
                     to_string(repeats), to_string(input.layout.sizes));
  }
  Dims sizes;
  TensorValue source{input.buffer, input.dtype, {{}, {}, input.layout.offset}};
  for (std::int64_t d = 0; d < std::ssize(repeats); ++d) {
    const std::int64_t size = d < added ? 1 : input.layout.sizes[d - added];
    sizes.push_back(core::checked_multiply(size, repeats[d]));
    source.layout.sizes.insert(source.layout.sizes.end(), {repeats[d], size});
    source.layout.strides.insert(source.layout.strides.end(),
                                 {0, d < added ? 0 : input.layout.strides[d - added]});
  }
  return copy_reshaped(call, source, sizes);
}

Value repeat(Call& call) { return repeat_by(call, call.ints(1)); }

Value tile(Call& call) {
  Dims repeats = call.ints(1);
  while (std::ssize(repeats) < call.tensor(0).layout.rank()) repeats.insert(repeats.begin(), 1);
  return repeat_by(call, repeats);
}

}  // namespace

std::vector<Definition> copy_operators() {
  return {
      {"to(Tensor input, DType? dtype=None, Bool non_blocking=False, Bool copy=False, "
       "MemoryFormat? memory_format=None)",
       "input in another dtype, or input itself if nothing has to change", 0,
       to<ToParameters{.dtype = 1, .copy = 3, .format = 4}>},
      {"to(Tensor input, Device? device=None, DType? dtype=None, Bool non_blocking=False, "
       "Bool copy=False, MemoryFormat? memory_format=None)",
       "input on a device", 0, to<ToParameters{.device = 1, .dtype = 2, .copy = 4, .format = 5}>},
      {"to(Tensor input, Tensor other, Bool non_blocking=False, Bool copy=False, "
       "MemoryFormat? memory_format=None)",
       "input in the dtype and on the device of other", spans_devices,
       to<ToParameters{.other = 1, .copy = 3, .format = 4}>},
      {"to(Tensor input, DType? dtype, Int? layout, Device? device, Bool? pin_memory, "
       "Bool non_blocking, Bool copy, MemoryFormat? memory_format)",
       "", is_internal, to<ToParameters{.device = 3, .dtype = 1, .copy = 6, .format = 7}>},
      {"clone(Tensor input, *, MemoryFormat? memory_format=None)", "a copy in new memory",
       is_pointwise, clone},
      {"contiguous(Tensor input, MemoryFormat? memory_format=None)",
       "a row-major copy, or input itself if it is one", is_pointwise, contiguous},
      {"copy_(Tensor input, Operand other, Bool non_blocking=False)",
       "writes other, broadcast and converted, to input",
       is_pointwise | writes_input | spans_devices, copy},
      {"type_as(Tensor input, Tensor other)", "input in the dtype and on the device of other",
       spans_devices, type_as},
      {"_to_copy(Tensor input, DType? dtype, Int? layout, Device? device, Bool? pin_memory, Bool "
       "non_blocking, MemoryFormat? memory_format)",
       "", is_internal, to_copy},
      {"_cast_Float(Tensor input, Bool non_blocking)", "", is_internal, to_float32},
      {"_autocast_to_reduced_precision(Tensor input, Bool cuda_enabled, Bool cpu_enabled, "
       "Int cuda_dtype, DType cpu_dtype)",
       "", is_internal, autocast_down},
      {"_autocast_to_full_precision(Tensor input, Bool cuda_enabled, Bool cpu_enabled)", "",
       is_internal, autocast_up},
      {"flip(Tensor input, Ints dims)", "a copy with some dimensions reversed", 0, flip},
      {"tile(Tensor input, Sizes dims)", "repeat, with ones for the counts left out", 0, tile},
      {"repeat_interleave(Tensor input, Int repeats, Int? dim=None, *, Int? output_size=None)",
       "each element repeated, along one dimension or in row-major order", 0, repeat_interleave},
      {"repeat(Tensor input, Sizes repeats)", "input tiled along each dimension", 0, repeat},
  };
}

}  // namespace ridgeline::ops
