#include "ops/result_layout.h"

#include <algorithm>
#include <cstdlib>

#include <utility>

#include "core/fail.h"

namespace ridgeline::ops {
namespace {

/// Positive if dimension `a` belongs outside `b`, negative if inside, 0 if no operand can tell.
int compare_dimensions(Ints sizes, std::span<const Dims> strides, std::int64_t a, std::int64_t b) {
  for (const Dims& operand : strides) {
    const std::int64_t stride_a = std::abs(operand[a]);
    const std::int64_t stride_b = std::abs(operand[b]);
    if (stride_a == 0 || stride_b == 0) continue;
    if (stride_a != stride_b) return stride_a > stride_b ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

/// The comparison is no strict order, so PyTorch's result depends on its being an insertion sort
/// that steps over undecided pairs.
Layout follow_strides(Ints sizes, std::span<const Dims> strides) {
  Dims order = core::row_major_order(sizes.size());
  for (std::size_t next = 1; next < order.size(); ++next) {
    std::size_t moving = next;
    for (std::size_t other = next; other-- > 0;) {
      const int verdict = compare_dimensions(sizes, strides, order[other], order[moving]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  return {core::to_dims(sizes), core::strides_in_order(sizes, order)};
}

bool strides_suggest(const Layout& layout, MemoryFormat channels_last) {
  const std::int64_t rank = channels_last == MemoryFormat::channels_last ? 4 : 5;
  if (layout.rank() != rank || layout.strides[1] == 0) return false;
  std::int64_t least = 0;
  for (std::int64_t step = 0; step < rank; ++step) {
    const std::int64_t d = step == 0 ? 1 : (step == rank - 1 ? 0 : rank - step);
    if (layout.sizes[d] == 0 || layout.strides[d] < least) return false;
    if (d == 0 && least == layout.strides[1]) return false;
    least = layout.strides[d] * layout.sizes[d];
  }
  return true;
}

}  // namespace

DimSet dim_set(Ints dims, std::int64_t rank) {
  DimSet set;
  for (const std::int64_t dim : dims) {
    const std::int64_t d = core::wrap_dim(dim, rank);
    if (set[d]) fail<ValueError>("dimension {} is in {} twice", d, to_string(dims));
    set[d] = true;
  }
  return set;
}

Dims broadcast_sizes(Ints a, Ints b) {
  Dims result(std::max(a.size(), b.size()));
  for (std::size_t back = 1; back <= result.size(); ++back) {
    const std::int64_t from_a = back <= a.size() ? a[a.size() - back] : 1;
    const std::int64_t from_b = back <= b.size() ? b[b.size() - back] : 1;
    if (from_a != from_b && from_a != 1 && from_b != 1) {
      fail<ValueError>("shapes {} and {} do not broadcast (dimension {}: {} vs {})", to_string(a),
                       to_string(b), result.size() - back, from_a, from_b);
    }
    result[result.size() - back] = from_a == 1 ? from_b : from_a;
  }
  core::check_sizes(result);
  return result;
}

Dims broadcast_strides(const Layout& layout, Ints sizes) {
  Dims strides(sizes.size(), 0);
  const std::size_t added = sizes.size() - layout.sizes.size();
  for (std::size_t d = 0; d < layout.sizes.size(); ++d) {
    if (layout.sizes[d] == sizes[added + d]) strides[added + d] = layout.strides[d];
  }
  return strides;
}

Layout pointwise_layout(std::span<const Layout> operands) {
  Dims sizes;
  for (const Layout& operand : operands) sizes = broadcast_sizes(sizes, operand.sizes);
  const auto all = [&](const auto& holds) {
    return std::ranges::all_of(
        operands, [&](const Layout& operand) { return operand.sizes == sizes && holds(operand); });
  };
  for (const MemoryFormat format : {MemoryFormat::contiguous, MemoryFormat::channels_last}) {
    if (all([&](const Layout& it) { return core::is_contiguous(sizes, it.strides, format); })) {
      return {sizes, core::dense_strides(sizes, format)};
    }
  }
  const Dims& first = operands.front().strides;
  if (all([&](const Layout& it) { return it.strides == first && core::is_dense(sizes, first); })) {
    return {sizes, first};
  }
  boost::container::small_vector<Dims, 3> strides;
  for (const Layout& operand : operands) strides.push_back(broadcast_strides(operand, sizes));
  return follow_strides(sizes, {strides.data(), strides.size()});
}

Layout layout_like(const Layout& layout, MemoryFormat format) {
  if (format != MemoryFormat::preserve) {
    return {layout.sizes, core::dense_strides(layout.sizes, format)};
  }
  if (core::is_dense(layout.sizes, layout.strides)) return {layout.sizes, layout.strides};
  return follow_strides(layout.sizes, {&layout.strides, 1});
}

Dims memory_order(const Layout& layout) {
  Dims order = core::row_major_order(layout.rank());
  std::ranges::stable_sort(order, {}, [&](std::int64_t d) {
    return static_cast<std::uint64_t>(std::abs(layout.strides[d])) - 1;
  });
  return order;
}

Layout in_order_of(const Layout& like, const Dims& sizes) {
  return {sizes, core::strides_in_order(sizes, memory_order(like))};
}

MemoryFormat suggested_format(const Layout& layout) {
  for (const MemoryFormat format : {MemoryFormat::channels_last, MemoryFormat::channels_last_3d}) {
    if (strides_suggest(layout, format)) return format;
  }
  return MemoryFormat::contiguous;
}

bool resembles(const Layout& layout, MemoryFormat format) {
  return format == MemoryFormat::preserve || format == suggested_format(layout);
}

}  // namespace ridgeline::ops
