#include "core/views.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "core/fail.h"

namespace ridgeline::core {

Dims resolve_sizes(Ints from, Ints sizes) {
  Dims resolved = to_dims(sizes);
  const auto unknown = std::find(resolved.begin(), resolved.end(), -1);
  if (unknown != resolved.end()) *unknown = 1;
  if (std::ranges::any_of(resolved, [](std::int64_t size) { return size < 0; })) {
    fail<ValueError>("shape {} may hold one -1 and no other negative size", to_string(sizes));
  }
  check_sizes(resolved);
  if (unknown != resolved.end()) {
    const std::int64_t known = numel(resolved);
    if (known == 0) fail<ValueError>("the -1 in shape {} could be any size", to_string(sizes));
    *unknown = numel(from) / known;
  }
  if (numel(resolved) != numel(from)) {
    fail<ValueError>("shape {} cannot hold the {} elements of shape {}", to_string(sizes),
                     numel(from), to_string(from));
  }
  return resolved;
}

std::optional<Layout> try_view(const Layout& layout, Ints sizes) {
  if (numel(sizes) == 0 && sizes == Ints(layout.sizes)) return layout;
  Layout result{to_dims(sizes), dense_strides(sizes), layout.offset};
  if (numel(sizes) == 0 || layout.rank() == 0) return result;

  // The old dimensions fall into evenly spaced runs. The new ones must subdivide each run.
  std::int64_t next = result.rank() - 1;
  for (std::int64_t d = layout.rank() - 1; d >= 0;) {
    const std::int64_t spacing = layout.strides[d];
    std::int64_t length = layout.sizes[d--];
    while (d >= 0 && (layout.sizes[d] == 1 || layout.strides[d] == length * spacing)) {
      length *= layout.sizes[d--];
    }
    std::int64_t covered = 1;
    for (; next >= 0 && (covered < length || sizes[next] == 1); --next) {
      result.strides[next] = covered * spacing;
      covered *= sizes[next];
    }
    if (covered != length) return std::nullopt;
  }
  return result;
}

Layout view(const Layout& layout, Ints sizes) {
  std::optional<Layout> result = try_view(layout, resolve_sizes(layout.sizes, sizes));
  if (!result) {
    fail<RuntimeError>("shape {} with strides {} has no view of shape {}; use reshape",
                       to_string(layout.sizes), to_string(layout.strides), to_string(sizes));
  }
  return std::move(*result);
}

Layout permute(const Layout& layout, Ints dims) {
  Layout result{{}, {}, layout.offset};
  std::bitset<max_rank> seen;
  for (const std::int64_t dim : dims) seen.set(wrap_dim(dim, layout.rank()));
  if (dims.size() != layout.sizes.size() || seen.count() != dims.size()) {
    fail<ValueError>("{} is not an order of the {} dimensions of shape {}", to_string(dims),
                     layout.rank(), to_string(layout.sizes));
  }
  for (const std::int64_t dim : dims) {
    result.sizes.push_back(layout.sizes[wrap_dim(dim, layout.rank())]);
    result.strides.push_back(layout.strides[wrap_dim(dim, layout.rank())]);
  }
  return result;
}

Layout transpose(Layout layout, std::int64_t dim0, std::int64_t dim1) {
  dim0 = wrap_dim(dim0, layout.rank());
  dim1 = wrap_dim(dim1, layout.rank());
  if (dim0 != dim1) {
    std::swap(layout.sizes[dim0], layout.sizes[dim1]);
    std::swap(layout.strides[dim0], layout.strides[dim1]);
  }
  return layout;
}

Layout t(Layout layout) {
  if (layout.rank() > 2) {
    fail<ValueError>("needs at most 2 dimensions, but the shape is {}", to_string(layout.sizes));
  }
  return transpose(std::move(layout), 0, -1);
}

Layout expand(const Layout& layout, Ints sizes) {
  const auto refuse = [&](std::string_view reason) {
    fail<ValueError>("shape {} does not expand to {} ({})", to_string(layout.sizes),
                     to_string(sizes), reason);
  };
  const std::int64_t added = std::ssize(sizes) - layout.rank();
  if (added < 0) refuse("too few dimensions");
  Layout result{to_dims(sizes), Dims(sizes.size(), 0), layout.offset};
  for (std::int64_t d = added; d < result.rank(); ++d) {
    const std::int64_t old_size = layout.sizes[d - added];
    if (sizes[d] == -1) result.sizes[d] = old_size;
    if (result.sizes[d] == old_size) {
      result.strides[d] = layout.strides[d - added];
    } else if (old_size != 1) {
      refuse(fmt::format("dimension {}: {} vs {}", d, old_size, sizes[d]));
    }
  }
  check_sizes(result.sizes);
  // PyTorch gives a new dimension of size 1 the stride that `unsqueeze` would.
  for (std::int64_t d = added - 1; d >= 0 && layout.rank() > 0; --d) {
    if (sizes[d] == 1) result.strides[d] = result.sizes[d + 1] * result.strides[d + 1];
  }
  return result;
}

Layout slice(Layout layout, std::int64_t dim, std::optional<std::int64_t> start,
             std::optional<std::int64_t> end, std::int64_t step) {
  dim = existing_dim(dim, layout.rank());
  if (step == 0) fail<ValueError>("the step is 0");
  const std::int64_t size = layout.sizes[dim];
  const bool forward = step > 0;
  const std::int64_t first = slice_bound(start.value_or(open_start(forward)), size, forward);
  const std::int64_t last = slice_bound(end.value_or(open_start(!forward)), size, forward);
  const std::int64_t count = slice_length(last - first, step);
  if (count > 0) layout.offset += first * layout.strides[dim];
  layout.sizes[dim] = count;
  // A step beyond the dimension is never taken, and its product with the stride might overflow.
  constexpr double usable_stride = 0x1p56;
  const double stride = static_cast<double>(layout.strides[dim]) * static_cast<double>(step);
  if (count > 1 || std::abs(stride) < usable_stride) layout.strides[dim] *= step;
  return layout;
}

Layout select(Layout layout, std::int64_t dim, std::int64_t index) {
  dim = existing_dim(dim, layout.rank());
  const std::int64_t size = layout.sizes[dim];
  if (index < -size || index >= size) {
    fail<IndexError>("index {} is out of range for dimension {} of shape {}", index, dim,
                     to_string(layout.sizes));
  }
  layout.offset += (index < 0 ? index + size : index) * layout.strides[dim];
  layout.sizes.erase(layout.sizes.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
  return layout;
}

Layout squeeze(const Layout& layout, std::optional<std::int64_t> dim) {
  if (dim) dim = wrap_dim(*dim, layout.rank());
  Layout result{{}, {}, layout.offset};
  for (std::int64_t d = 0; d < layout.rank(); ++d) {
    if (layout.sizes[d] == 1 && dim.value_or(d) == d) continue;
    result.sizes.push_back(layout.sizes[d]);
    result.strides.push_back(layout.strides[d]);
  }
  return result;
}

Layout unsqueeze(Layout layout, std::int64_t dim) {
  dim = wrap_dim(dim, layout.rank() + 1);
  const std::int64_t stride = dim < layout.rank() ? layout.sizes[dim] * layout.strides[dim] : 1;
  layout.sizes.insert(layout.sizes.begin() + dim, 1);
  layout.strides.insert(layout.strides.begin() + dim, stride);
  check_sizes(layout.sizes);
  return layout;
}

}  // namespace ridgeline::core
