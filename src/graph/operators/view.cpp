// Rows for views, which change how a buffer is read and add no statement.

#include <utility>

#include "core/views.h"
#include "graph/call.h"

namespace ridgeline::graph {
namespace {

TensorValue with_layout(const TensorValue& tensor, Layout layout) {
  return {tensor.buffer, tensor.dtype, std::move(layout)};
}

/// A row's `lower` for a function of the call and the input's layout.
template <Layout (*Function)(Call&, const Layout&)>
Value lower_view(Call& call) {
  return with_layout(call.tensor(0), Function(call, call.tensor(0).layout));
}

Layout view(Call& call, const Layout& input) { return core::view(input, call.ints(1)); }
Layout permute(Call& call, const Layout& input) { return core::permute(input, call.ints(1)); }
Layout t(Call& /*call*/, const Layout& input) { return core::t(input); }
Layout expand(Call& call, const Layout& input) { return core::expand(input, call.ints(1)); }

Layout transpose(Call& call, const Layout& input) {
  return core::transpose(input, call.integer(1), call.integer(2));
}

Layout slice(Call& call, const Layout& input) {
  return core::slice(input, call.integer(1), call.optional_integer(2), call.optional_integer(3),
                     call.integer(4));
}

Layout select(Call& call, const Layout& input) {
  return core::select(input, call.integer(1), call.integer(2));
}

Layout squeeze(Call& call, const Layout& input) {
  return core::squeeze(input, call.optional_integer(1));
}

Layout unsqueeze(Call& call, const Layout& input) {
  return core::unsqueeze(input, call.integer(1));
}

Value reshape(Call& call) {
  const TensorValue& input = call.tensor(0);
  const Dims sizes = core::resolve_sizes(input.layout.sizes, call.ints(1));
  if (std::optional<Layout> layout = core::try_view(input.layout, sizes)) {
    return with_layout(input, std::move(*layout));
  }
  return with_layout(call.copy(input, core::contiguous_layout(input.layout.sizes), input.dtype),
                     core::contiguous_layout(sizes));
}

}  // namespace

std::vector<Row> view_rows() {
  return {
      {"view(Tensor input, Sizes size)", "the same elements in another shape", is_view,
       lower_view<view>},
      {"reshape(Tensor input, Sizes shape)", "a view where the strides allow one, else a copy", 0,
       reshape},
      {"permute(Tensor input, Ints dims)", "the dimensions in another order", is_view,
       lower_view<permute>},
      {"transpose(Tensor input, Int dim0, Int dim1)", "two dimensions swapped", is_view,
       lower_view<transpose>},
      {"t(Tensor input)", "a matrix transposed", is_view, lower_view<t>},
      {"expand(Tensor input, Sizes size, *, Bool implicit=False)",
       "dimensions of size 1 broadcast to a larger size", is_view, lower_view<expand>},
      {"slice(Tensor input, Int dim=0, Int? start=None, Int? end=None, Int step=1)",
       "start:end:step along one dimension", is_view, lower_view<slice>},
      {"select(Tensor input, Int dim, Int index)", "one index along one dimension", is_view,
       lower_view<select>},
      {"squeeze(Tensor input, Int? dim=None)", "without dimensions of size 1", is_view,
       lower_view<squeeze>},
      {"unsqueeze(Tensor input, Int dim)", "with a new dimension of size 1", is_view,
       lower_view<unsqueeze>},
  };
}

}  // namespace ridgeline::graph
