// The shapes and strides that PyTorch gives to results.
#pragma once

#include <bitset>
#include <span>

#include "core/layout.h"

namespace ridgeline::ops {

using DimSet = std::bitset<max_rank>;

/// Dimensions may count from the end. Throws for one that is out of range or given twice.
DimSet dim_set(Ints dims, std::int64_t rank);

/// Throws ValueError.
Dims broadcast_sizes(Ints a, Ints b);

/// The strides that read `layout` at the shape `sizes`, to which it must broadcast.
Dims broadcast_strides(const Layout& layout, Ints sizes);

/// The result of a pointwise operator. Its dimensions follow the operands' order in memory, and the
/// earlier operand wins where they disagree.
Layout pointwise_layout(std::span<const Layout> operands);

/// The result of `clone`, `to` and their kin.
Layout layout_like(const Layout& layout, MemoryFormat format);

/// The dimensions, from the innermost in memory to the outermost. Broadcast ones come last.
Dims memory_order(const Layout& layout);

/// A dense layout of `sizes`, whose dimensions have the order in memory of those of `like`.
Layout in_order_of(const Layout& like, const Dims& sizes);

/// Whether the strides suggest `format`, whatever gaps they leave. `to` then makes no copy.
bool resembles(const Layout& layout, MemoryFormat format);

/// The one format that `layout` resembles.
MemoryFormat suggested_format(const Layout& layout);

}  // namespace ridgeline::ops
