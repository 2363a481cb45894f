// Rows for the operators that move or convert elements.

#include "core/fail.h"
#include "core/tensor_impl.h"
#include "graph/pointwise.h"
#include "graph/result_layout.h"

namespace ridgeline::graph {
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
  if (At.device >= 0 && !call[At.device].is_none()) {
    core::check_available(std::get<Device>(call[At.device]));
  }
  DType dtype = At.other >= 0 ? call.tensor(At.other).dtype : input.dtype;
  if (At.dtype >= 0) dtype = call.dtype(At.dtype, dtype);
  const MemoryFormat format = call.memory_format(At.format, MemoryFormat::preserve);
  if (dtype == input.dtype && !call.flag(At.copy) && resembles(input.layout, format)) return input;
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

Value fill(Call& call) {
  const TensorValue& target = call.tensor(0);
  if (!call[1].is_tensor()) {
    return call.assign(target, checked_for(call, call.number(1), target.dtype));
  }
  if (call.tensor(1).layout.rank() != 0) {
    fail<ValueError>("the value must be a number or a 0-dim tensor, but has shape {}",
                     to_string(call.tensor(1).layout.sizes));
  }
  return call.assign(target, call[1]);
}

/// A copy over the domain [repeats[0], sizes[0], repeats[1], sizes[1], ...], in which the input
/// does not move along the repeats.
Value repeat(Call& call) {
  const TensorValue& input = call.tensor(0);
  const Dims repeats = call.ints(1);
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
  TensorValue result = call.allocate(core::contiguous_layout(sizes), input.dtype);
  if (core::numel(sizes) == 0) return result;
  const Dims& domain = source.layout.sizes;
  StatementBuilder statement = call.loop(domain);
  statement.write({result.buffer, result.dtype, {domain, core::dense_strides(domain)}},
                  statement.read(source, input.dtype));
  return result;
}

}  // namespace

std::vector<Row> copy_rows() {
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
       "input in the dtype of other", 0, to<ToParameters{.other = 1, .copy = 3, .format = 4}>},
      {"to(Tensor input, DType? dtype, Int? layout, Device? device, Bool? pin_memory, "
       "Bool non_blocking, Bool copy, MemoryFormat? memory_format)",
       "", script_only, to<ToParameters{.device = 3, .dtype = 1, .copy = 6, .format = 7}>},
      {"clone(Tensor input, *, MemoryFormat? memory_format=None)", "a copy in new memory",
       is_pointwise, clone},
      {"contiguous(Tensor input, MemoryFormat? memory_format=None)",
       "a row-major copy, or input itself if it is one", is_pointwise, contiguous},
      {"copy_(Tensor input, Operand other, Bool non_blocking=False)",
       "writes other, broadcast and converted, to input", is_pointwise | writes_input, copy},
      {"fill_(Tensor input, Operand value)", "writes one value to every element", writes_input,
       fill},
      {"repeat(Tensor input, Sizes repeats)", "input tiled along each dimension", 0, repeat},
  };
}

}  // namespace ridgeline::graph
