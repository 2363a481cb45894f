// Views, which change how a buffer is read and add no statement.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

/// An operator's `lower` for a function of the call and the input's layout.
template <Layout (*Function)(Call&, const Layout&)>
Value lower_view(Call& call) {
  return with_layout(call.tensor("input"), Function(call, call.tensor("input").layout));
}

Layout view(Call& call, const Layout& input) { return core::view(input, call.ints("size")); }
Layout permute(Call& call, const Layout& input) { return core::permute(input, call.ints("dims")); }
Layout t(Call& /*call*/, const Layout& input) { return core::t(input); }
Layout expand(Call& call, const Layout& input) { return core::expand(input, call.ints("size")); }

Layout transpose(Call& call, const Layout& input) {
  return core::transpose(input, call.integer("dim0"), call.integer("dim1"));
}

Layout squeeze(Call& call, const Layout& input) {
  if (call["dim"].is_none()) return core::squeeze(input, {});
  const DimSet dims = dim_set(call.ints("dim"), input.rank());
  Layout layout = input;
  for (std::int64_t d = input.rank(); d-- > 0;) {
    if (dims[d]) layout = core::squeeze(layout, d);
  }
  return layout;
}

Layout unsqueeze(Call& call, const Layout& input) {
  return core::unsqueeze(input, call.integer("dim"));
}

Layout view_as(Call& call, const Layout& input) {
  return core::view(input, call.tensor("other").layout.sizes);
}
Layout expand_as(Call& call, const Layout& input) {
  return core::expand(input, call.tensor("other").layout.sizes);
}
Layout swap_last(Call& /*call*/, const Layout& input) { return core::transpose(input, -2, -1); }

Layout reverse_dims(Call& /*call*/, const Layout& input) {
  return {{input.sizes.rbegin(), input.sizes.rend()},
          {input.strides.rbegin(), input.strides.rend()},
          input.offset};
}

Layout movedim(Call& call, const Layout& input) {
  const Dims from = call.ints("source");
  const Dims to = call.ints("destination");
  if (from.size() != to.size()) {
    fail<ValueError>("{} and {} differ in length", to_string(from), to_string(to));
  }
  const DimSet moved = dim_set(from, input.rank());
  const DimSet taken = dim_set(to, input.rank());
  if (input.rank() == 0) return input;
  Dims order(input.rank());
  for (std::size_t i = 0; i < from.size(); ++i)
    order[core::wrap_dim(to[i], input.rank())] = from[i];
  for (std::int64_t d = 0, next = 0; d < input.rank(); ++d) {
    if (taken[d]) continue;
    while (moved[next]) ++next;
    order[d] = next++;
  }
  return core::permute(input, order);
}

Layout unflatten(Call& call, const Layout& input) {
  const std::int64_t dim = core::existing_dim(call.integer("dim"), input.rank());
  const Dims parts = core::resolve_sizes({input.sizes[dim]}, call.ints("sizes"));
  if (parts.empty()) fail<ValueError>("sizes is empty");
  Dims sizes = input.sizes;
  sizes.insert(sizes.erase(sizes.begin() + dim), parts.begin(), parts.end());
  return core::view(input, sizes);
}

/// Between dtypes of different sizes, the last dimension grows or shrinks.
Value view_bytes(Call& call) {
  const TensorValue& input = call.tensor("input");
  const DType dtype = call.dtype("dtype", input.dtype);
  const std::int64_t from = itemsize(input.dtype);
  const std::int64_t to = itemsize(dtype);
  Layout layout = input.layout;
  if (from == to) return TensorValue{input.buffer, dtype, layout};
  bool fits = layout.rank() > 0 && layout.strides.back() == 1;
  const auto convert = [&](std::int64_t& count) {
    fits &= count * from % to == 0;
    count = count * from / to;
  };
  convert(layout.offset);
  if (const std::optional<ir::Shift> shift = call.program().buffers[input.buffer].shift) {
    const Number excess = call.numbers().apply(Operation::remainder, shift->bytes, Number{to});
    fits &= call.numbers().pin(excess).to_int() == 0;
  }
  for (std::int64_t d = 0; d < layout.rank(); ++d)
    convert(d + 1 < layout.rank() ? layout.strides[d] : layout.sizes[d]);
  if (!fits) {
    fail<RuntimeError>(
        "{} of shape {} and strides {} is no whole elements of {}; its last dimension must be "
        "dense",
        name(input.dtype), to_string(input.layout.sizes), to_string(input.layout.strides),
        name(dtype));
  }
  core::check_sizes(layout.sizes);
  return TensorValue{input.buffer, dtype, layout};
}

Value reshape_to(Call& call, Ints wanted) {
  const TensorValue& input = call.tensor("input");
  return reshaped(call, input, core::resolve_sizes(input.layout.sizes, wanted));
}

Value reshape(Call& call) { return reshape_to(call, call.ints("shape")); }
Value reshape_as(Call& call) { return reshape_to(call, call.tensor("other").layout.sizes); }

Value flatten(Call& call) {
  Dims sizes = call.tensor("input").layout.sizes;
  const std::int64_t first = core::wrap_dim(call.integer("start_dim"), std::ssize(sizes));
  const std::int64_t last = core::wrap_dim(call.integer("end_dim"), std::ssize(sizes));
  if (first > last) fail<ValueError>("start_dim, {}, comes after end_dim, {}", first, last);
  if (sizes.empty()) return reshape_to(call, {1});
  if (first == last) return call["input"];
  sizes[first] = core::numel(std::span(sizes.data() + first, last + 1 - first));
  sizes.erase(sizes.begin() + first + 1, sizes.begin() + last + 1);
  return reshape_to(call, sizes);
}

}  // namespace

extern const Definitions view_operators = {
    {"view(Tensor input, Sizes size)", "the same elements in another shape", is_view,
     lower_view<view>},
    {"view(Tensor input, DType dtype)", "the same bytes as another dtype", is_view, view_bytes},
    {"reshape(Tensor input, Sizes shape)", "a view where the strides allow one, else a copy", 0,
     reshape},
    {"permute(Tensor input, Ints dims)", "the dimensions in another order", is_view,
     lower_view<permute>},
    {"transpose|swapaxes|swapdims(Tensor input, Int dim0, Int dim1)", "two dimensions swapped",
     is_view, lower_view<transpose>},
    {"t(Tensor input)", "a matrix transposed", is_view, lower_view<t>},
    {"expand|broadcast_to(Tensor input, Sizes size, *, Bool implicit=False)",
     "dimensions of size 1 broadcast to a larger size", is_view, lower_view<expand>},
    {"squeeze(Tensor input, Dims? dim=None)", "without dimensions of size 1", is_view,
     lower_view<squeeze>},
    {"unsqueeze(Tensor input, Int dim)", "with a new dimension of size 1", is_view,
     lower_view<unsqueeze>},
    {"movedim|moveaxis(Tensor input, Dims source, Dims destination)",
     "some dimensions moved to other places", is_view, lower_view<movedim>},
    {"flatten(Tensor input, Int start_dim=0, Int end_dim=-1)",
     "a range of dimensions reshaped to one", 0, flatten},
    {"unflatten(Tensor input, Int dim, Sizes sizes)", "one dimension viewed as several", is_view,
     lower_view<unflatten>},
    {"view_as(Tensor input, Tensor other)", "view, to the shape of other", is_view | spans_devices,
     lower_view<view_as>},
    {"reshape_as(Tensor input, Tensor other)", "reshape, to the shape of other", spans_devices,
     reshape_as},
    {"expand_as(Tensor input, Tensor other)", "expand, to the shape of other",
     is_view | spans_devices, lower_view<expand_as>},
    {"mT(Tensor input)", "", is_internal, lower_view<swap_last>},
    {"numpy_T(Tensor input)", "", is_internal, lower_view<reverse_dims>},
};

}  // namespace ridgeline::ops
