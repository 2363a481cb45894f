// The operators that move or convert elements.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

/// A conversion by whichever of the options the overload has.
template <bool AlwaysCopies = false>
Value to(Call& call) {
  const TensorValue& input = call.tensor("input");
  call.place_like("device");
  call.place_like("other");
  const DType dtype =
      call.has("other") ? call.tensor("other").dtype : call.dtype("dtype", input.dtype);
  const MemoryFormat format = call.memory_format("memory_format", MemoryFormat::preserve);
  const bool stays = dtype == input.dtype && call.device() == call.device_of(input);
  if (stays && !call.flag("copy", AlwaysCopies) && resembles(input.layout, format)) return input;
  return call.copy(input, layout_like(input.layout, format), dtype);
}

Value contiguous(Call& call) {
  const TensorValue& input = call.tensor("input");
  const MemoryFormat format = call.memory_format("memory_format", MemoryFormat::contiguous);
  if (core::is_contiguous(input.layout.sizes, input.layout.strides, format)) return input;
  if (format == MemoryFormat::preserve) fail<RuntimeError>("preserve is no format to convert to");
  return call.copy(input, layout_like(input.layout, format), input.dtype);
}

Value copy(Call& call) { return call.assign(call.tensor("input"), call["other"]); }

Value to_float32(Call& call) { return call.invoke("to", {call["input"], DType::float32}); }

/// For the two casts that a script has around each operator under autocast.
bool autocasts(Call& call) {
  return call.flag(call.device() == Device{} ? "cpu_enabled" : "cuda_enabled");
}

Value autocast_down(Call& call) {
  const bool casts = autocasts(call) && call.tensor("input").dtype == DType::float32;
  return casts ? call.invoke("to", {call["input"],
                                    call[call.device() == Device{} ? "cpu_dtype" : "cuda_dtype"]})
               : call["input"];
}

Value autocast_up(Call& call) {
  const bool casts =
      autocasts(call) && core::compute_dtype(call.tensor("input").dtype) == DType::float32;
  return casts ? to_float32(call) : call["input"];
}

Value flip(Call& call) {
  TensorValue source = call.tensor("input");
  const DimSet dims = dim_set(call.ints("dims"), source.layout.rank());
  for (std::int64_t d = 0; d < source.layout.rank(); ++d) {
    if (dims[d]) source.layout = core::slice(source.layout, d, {}, {}, -1);
  }
  return call.copy(source, layout_like(call.tensor("input").layout, MemoryFormat::preserve),
                   source.dtype);
}

/// A result of shape `sizes` that holds the elements of `source` in row-major order.
TensorValue copy_reshaped(Call& call, const TensorValue& source, const Dims& sizes) {
  TensorValue result = call.allocate(core::contiguous_layout(sizes), source.dtype);
  if (core::numel(sizes) == 0) return result;
  const Dims& domain = source.layout.sizes;
  compute(call, with_layout(result, {domain, core::dense_strides(domain)}), source.dtype,
          std::identity(), source);
  return result;
}

Value repeat_interleave(Call& call) {
  TensorValue source = call.tensor("input");
  Layout& layout = source.layout;
  const std::int64_t count = call.integer("repeats");
  if (count < 0) fail<ValueError>("repeats is {}, but must not be negative", count);
  const bool flattens = call["dim"].is_none();
  const std::int64_t dim =
      flattens ? layout.rank() - 1 : core::existing_dim(call.integer("dim"), layout.rank());
  Dims sizes = flattens ? Dims{core::numel(layout.sizes)} : layout.sizes;
  std::int64_t& repeated = sizes[flattens ? 0 : dim];
  repeated = core::checked_multiply(repeated, count);
  if (call.optional_integer("output_size").value_or(repeated) != repeated) {
    fail<ValueError>("output_size is {}, but the result has {}", call.integer("output_size"),
                     repeated);
  }
  layout.sizes.insert(layout.sizes.begin() + dim + 1, count);
  layout.strides.insert(layout.strides.begin() + dim + 1, 0);
  return copy_reshaped(call, source, sizes);
}

/// A copy over the domain [repeats[0], sizes[0], repeats[1], sizes[1], ...], in which the input
/// does not move along the repeats.
Value repeat_by(Call& call, const Dims& repeats) {
  const TensorValue& input = call.tensor("input");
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

Value repeat(Call& call) { return repeat_by(call, call.ints("repeats")); }

Value tile(Call& call) {
  Dims repeats = call.ints("dims");
  while (std::ssize(repeats) < call.tensor("input").layout.rank())
    repeats.insert(repeats.begin(), 1);
  return repeat_by(call, repeats);
}

}  // namespace

extern const Definitions copy_operators = {
    {"to(Tensor input, DType? dtype=None, Bool non_blocking=False, Bool copy=False, "
     "MemoryFormat? memory_format=None)",
     "input in another dtype, or input itself if nothing has to change", 0, to},
    {"to(Tensor input, Device? device=None, DType? dtype=None, Bool non_blocking=False, "
     "Bool copy=False, MemoryFormat? memory_format=None)",
     "input on a device", 0, to},
    {"to(Tensor input, Tensor other, Bool non_blocking=False, Bool copy=False, "
     "MemoryFormat? memory_format=None)",
     "input in the dtype and on the device of other", spans_devices, to},
    {"to(Tensor input, DType? dtype, Int? layout, Device? device, Bool? pin_memory, "
     "Bool non_blocking, Bool copy, MemoryFormat? memory_format)",
     "", is_internal, to},
    {"clone(Tensor input, *, MemoryFormat? memory_format=None)", "a copy in new memory",
     is_pointwise, to<true>},
    {"contiguous(Tensor input, MemoryFormat? memory_format=None)",
     "a row-major copy, or input itself if it is one", is_pointwise, contiguous},
    {"copy_(Tensor input, Operand other, Bool non_blocking=False)",
     "writes other, broadcast and converted, to input", is_pointwise | writes_input | spans_devices,
     copy},
    {"type_as(Tensor input, Tensor other)", "input in the dtype and on the device of other",
     spans_devices, to},
    {"_to_copy(Tensor input, DType? dtype, Int? layout, Device? device, Bool? pin_memory, Bool "
     "non_blocking, MemoryFormat? memory_format)",
     "", is_internal, to<true>},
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

}  // namespace ridgeline::ops
