#include "lab/cases/elements.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/walk.h"

namespace ridgeline::lab {

Footprint footprint_of(const Tensor& tensor) {
  auto* const origin = static_cast<std::byte*>(tensor.data());
  const std::int64_t width = itemsize(tensor.dtype());
  const auto [begin, end] = core::extent(tensor.sizes(), tensor.strides());
  return {origin + begin * width, origin + end * width};
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.data() == b.data() && a.dtype() == b.dtype() && a.sizes() == b.sizes() &&
         a.strides() == b.strides();
}

bool overlaps_any(const Tensor& tensor, std::span<const Tensor> others) {
  return std::ranges::any_of(others, [&](const Tensor& other) {
    return footprint_of(tensor).overlaps(footprint_of(other));
  });
}

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.sizes() != b.sizes() || a.strides() != b.strides()) return false;
  const Footprint footprint = footprint_of(a);
  return a.numel() == 0 ||
         std::memcmp(footprint.begin, footprint_of(b).begin, footprint.bytes()) == 0;
}

Tensor sample_of(Tensor tensor) {
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
    const auto kept = static_cast<std::int64_t>(std::ceil(std::pow(4096, 1.0 / tensor.dim())));
    // An odd step is less likely to fall in with a pattern in the values.
    tensor = tensor.slice(axis, {}, {}, tensor.size(axis) / kept | 1);
  }
  return tensor;
}

void for_each_run(const Tensor& a, const Tensor& b, const std::function<void(const Run&)>& visit) {
  const std::int64_t count = a.numel();
  if (count == 0) return;
  const std::int64_t width = itemsize(a.dtype());
  const Ints sizes = a.sizes();
  const Ints a_strides = a.strides();
  const Ints b_strides = b.strides();
  auto* const a_origin = static_cast<std::byte*>(a.data());
  auto* const b_origin = static_cast<std::byte*>(b.data());
  Run run{.length = 1, .a_step = width, .b_step = width};

  std::size_t outer = sizes.size();
  for (; outer > 0; --outer) {
    const std::size_t dim = outer - 1;
    if (sizes[dim] == 1) continue;
    if (run.length == 1) {
      run.a_step = a_strides[dim] * width;
      run.b_step = b_strides[dim] * width;
    } else if (a_strides[dim] * width != run.a_step * run.length ||
               b_strides[dim] * width != run.b_step * run.length) {
      break;
    }
    run.length *= sizes[dim];
  }

  const auto visit_at = [&](Ints offsets) {
    run.a = a_origin + offsets[0] * width;
    run.b = b_origin + offsets[1] * width;
    visit(run);
    run.first_index += run.length;
  };
  const std::array<Ints, 2> strides = {a_strides.first(outer), b_strides.first(outer)};
  core::walk(sizes.first(outer), strides, 0, count / run.length, visit_at);
}

}  // namespace ridgeline::lab
