// PyTorch's views, as functions from layout to layout. Tensors and graphs share them.
#pragma once

#include <optional>

#include "core/layout.h"
#include "core/slices.h"

namespace ridgeline::core {

/// `sizes` with its -1, if any, worked out from `from`. Throws unless the element counts agree.
Dims resolve_sizes(Ints from, Ints sizes);

/// Takes resolved sizes. Absent where the strides allow no such view.
std::optional<Layout> try_view(const Layout& layout, Ints sizes);

Layout view(const Layout& layout, Ints sizes);
Layout permute(const Layout& layout, Ints dims);
Layout transpose(Layout layout, std::int64_t dim0, std::int64_t dim1);
Layout t(Layout layout);
Layout expand(const Layout& layout, Ints sizes);

Layout slice(Layout layout, std::int64_t dim, std::optional<std::int64_t> start,
             std::optional<std::int64_t> end, std::int64_t step);

Layout select(Layout layout, std::int64_t dim, std::int64_t index);
/// Drops `dim` if its size is 1; without one, every such dimension.
Layout squeeze(const Layout& layout, std::optional<std::int64_t> dim);
Layout unsqueeze(Layout layout, std::int64_t dim);

}  // namespace ridgeline::core
