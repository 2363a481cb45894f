// The views that take a tensor apart.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

/// A list of `count` views of the input, for which `layout_of(i)` gives the layouts.
template <class LayoutOf>
Value views(Call& call, std::int64_t count, const LayoutOf& layout_of) {
  if (count > ir::max_outputs)
    fail<ValueError>("{} parts are more than the limit of {}", count, ir::max_outputs);
  std::vector<Value> parts;
  parts.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    parts.emplace_back(with_layout(call.tensor("input"), layout_of(i)));
  }
  return make_list(std::move(parts));
}

std::int64_t size_along(Call& call) {
  const Layout& layout = call.tensor("input").layout;
  return layout.sizes[core::existing_dim(call.integer("dim"), layout.rank())];
}

/// The last part takes what is left.
Value equal_parts(Call& call, std::int64_t count, std::int64_t length) {
  const std::int64_t dim = call.integer("dim");
  return views(call, count, [&](std::int64_t i) {
    return core::slice(call.tensor("input").layout, dim, i * length,
                       i + 1 < count ? (i + 1) * length : INT64_MAX, 1);
  });
}

Value chunk(Call& call) {
  const std::int64_t size = size_along(call);
  const std::int64_t chunks = call.integer("chunks");
  if (chunks < 1) fail<ValueError>("chunks is {}, but must be positive", chunks);
  const std::int64_t length = core::ceil_div(size, chunks);
  return equal_parts(call, size == 0 ? chunks : core::ceil_div(size, length), length);
}

Value parts_of_sizes(Call& call, const Dims& lengths) {
  const std::int64_t size = size_along(call);

  Dims starts{0};
  for (const std::int64_t length : lengths) {
    if (length < 0 || length > size - starts.back()) break;
    starts.push_back(starts.back() + length);
  }
  if (starts.size() <= lengths.size() || starts.back() != size) {
    fail<ValueError>("the sizes {} do not add up to the dimension's, {}", to_string(lengths), size);
  }
  const std::int64_t dim = call.integer("dim");
  return views(call, std::ssize(lengths), [&](std::int64_t i) {
    return core::slice(call.tensor("input").layout, dim, starts[i], starts[i + 1], 1);
  });
}

Value split_with_sizes(Call& call) { return parts_of_sizes(call, call.ints("split_sizes")); }

Value split(Call& call) {
  constexpr std::string_view sizes = "split_size_or_sections";
  if (call[sizes].kind() == kinds::list) return parts_of_sizes(call, call.ints(sizes));
  const std::int64_t size = size_along(call);
  const std::int64_t length = call.integer(sizes);
  if (length < (size == 0 ? 0 : 1))
    fail<ValueError>("the size of a part is {}, but must be positive", length);
  return equal_parts(call, size == 0 ? 1 : core::ceil_div(size, length), length);
}

Value unbind(Call& call) {
  const std::int64_t dim = call.integer("dim");
  return views(call, size_along(call),
               [&](std::int64_t i) { return core::select(call.tensor("input").layout, dim, i); });
}

constexpr int traits = is_view | returns_list;

}  // namespace

extern const Definitions split_operators = {
    {"chunk|aten::unsafe_chunk(Tensor input, Int chunks, Int dim=0)",
     "at most this many parts, all of one size but the last", traits, chunk},
    {"prim::ConstantChunk(Tensor input, Int chunks, Int dim)", "", is_internal | unpacks, chunk},
    {"split|aten::unsafe_split(Tensor input, Dims split_size_or_sections, Int dim=0)",
     "parts of one size, or of each size given", traits, split},
    {"split_with_sizes(Tensor input, Sizes split_sizes, Int dim=0)", "parts of each size given",
     traits, split_with_sizes},
    {"unbind(Tensor input, Int dim=0)", "each index along one dimension", traits, unbind},
};

}  // namespace ridgeline::ops
