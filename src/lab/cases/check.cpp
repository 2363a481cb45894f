#include "ridgeline/lab/check.h"

#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/plain.h"
#include "core/transfer.h"
#include "lab/cases/elements.h"

namespace ridgeline::lab {
namespace {

Tolerance default_tolerance(DType dtype) {
  switch (dtype) {
    case DType::float16:
      return {1e-3, 1e-5};
    case DType::bfloat16:
      return {1.6e-2, 1e-5};
    case DType::float8_e4m3fn:
    case DType::float8_e5m2:
      return {0, 0};
    case DType::float32:
      return {1.3e-6, 1e-5};
    default:
      return {1e-7, 1e-7};
  }
}

/// For elements whose bits differ.
bool is_close(DType dtype, const std::byte* actual, const std::byte* expected, Tolerance allowed) {
  if (!is_floating_point(dtype)) return false;
  const double a = core::load(dtype, actual).to_double();
  const double b = core::load(dtype, expected).to_double();
  if (!std::isfinite(a) || !std::isfinite(b)) return std::isnan(a) && std::isnan(b);
  if (allowed.relative == 0 && allowed.absolute == 0) return false;
  return std::abs(a - b) <= allowed.absolute + allowed.relative * std::abs(b);
}

std::string element_text(DType dtype, const std::byte* element) {
  if (dtype == DType::bool_ && *element > std::byte{1}) {
    return fmt::format("the byte {}", std::to_integer<int>(*element));
  }
  return to_string(core::load(dtype, element));
}

std::vector<std::int64_t> unravel(std::int64_t flat, Ints sizes) {
  std::vector<std::int64_t> index(sizes.size());
  for (std::size_t dim = sizes.size(); dim-- > 0; flat /= sizes[dim])
    index[dim] = flat % sizes[dim];
  return index;
}

}  // namespace

void check_close(const Tensor& actual, const Tensor& expected, std::optional<Tolerance> tolerance) {
  const DType dtype = expected.dtype();
  if (actual.dtype() != dtype || actual.sizes() != expected.sizes()) {
    fail<RuntimeError>("got {}{}, expected {}{}", name(actual.dtype()), to_string(actual.sizes()),
                       name(dtype), to_string(expected.sizes()));
  }
  const Tolerance allowed = tolerance.value_or(default_tolerance(dtype));
  const std::int64_t width = itemsize(dtype);
  std::int64_t differences = 0;
  std::string first;
  for_each_run(core::on_host(actual), core::on_host(expected), [&](const Run& run) {
    const bool dense = run.a_step == width && run.b_step == width;
    if (dense && std::memcmp(run.a, run.b, run.length * width) == 0) return;
    for (std::int64_t i = 0; i < run.length; ++i) {
      const std::byte* a = run.a + i * run.a_step;
      const std::byte* b = run.b + i * run.b_step;
      if (std::memcmp(a, b, width) == 0 || is_close(dtype, a, b, allowed)) continue;
      if (differences++ > 0) continue;
      first = fmt::format("{}: got {}, expected {}",
                          to_string(unravel(run.first_index + i, actual.sizes())),
                          element_text(dtype, a), element_text(dtype, b));
    }
  });
  if (differences > 0) {
    fail<RuntimeError>("{} of {} elements differ, first at {}", differences, actual.numel(), first);
  }
}

}  // namespace ridgeline::lab
