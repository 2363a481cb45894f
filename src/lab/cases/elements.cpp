#include "lab/cases/elements.h"

#include <array>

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
