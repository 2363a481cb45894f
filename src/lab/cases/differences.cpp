#include "lab/cases/differences.h"

#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/plain.h"
#include "core/transfer.h"
#include "lab/cases/elements.h"
#include "lab/cases/tolerance.h"

namespace ridgeline::lab {
namespace {

bool have_same_bits(const std::byte* a, const std::byte* b, std::int64_t width) {
  // A constant length compiles to one comparison.
  if (width == 4) return std::memcmp(a, b, 4) == 0;
  if (width == 2) return std::memcmp(a, b, 2) == 0;
  return width == 1 ? *a == *b : std::memcmp(a, b, 8) == 0;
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
  const Scalar value = core::load(dtype, element);
  if (!value.is_floating_point() || dtype == DType::float64) return to_string(value);
  // Only the digits that a float32 has.
  return to_string(Scalar(
      std::strtod(fmt::format("{}", static_cast<float>(value.to_double())).c_str(), nullptr)));
}

std::vector<std::int64_t> unravel(std::int64_t flat, Ints sizes) {
  std::vector<std::int64_t> index(sizes.size());
  for (std::size_t dim = sizes.size(); dim-- > 0; flat /= sizes[dim])
    index[dim] = flat % sizes[dim];
  return index;
}

}  // namespace

void check_same_type(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() == expected.dtype() && actual.sizes() == expected.sizes()) return;
  fail<RuntimeError>("got {}{}, expected {}{}", name(actual.dtype()), to_string(actual.sizes()),
                     name(expected.dtype()), to_string(expected.sizes()));
}

void for_each_difference(const Tensor& actual, const Tensor& expected, Tolerance allowed,
                         const DifferenceVisitor& visit) {
  if (have_same_bytes(actual, expected)) return;
  const DType dtype = expected.dtype();
  const std::int64_t width = itemsize(dtype);
  for_each_run(actual, expected, [&](const Run& run) {
    const bool dense = run.a_step == width && run.b_step == width;
    if (dense && std::memcmp(run.a, run.b, run.length * width) == 0) return;
    for (std::int64_t i = 0; i < run.length; ++i) {
      const std::byte* a = run.a + i * run.a_step;
      const std::byte* b = run.b + i * run.b_step;
      if (!have_same_bits(a, b, width) && !is_close(dtype, a, b, allowed))
        visit(run.first_index + i, a, b);
    }
  });
}

std::string describe_differences(const Tensor& actual, const Tensor& expected, Tolerance allowed) {
  std::int64_t count = 0;
  std::string first;
  for_each_difference(actual, expected, allowed, [&](std::int64_t index, auto* a, auto* b) {
    if (count++ > 0) return;
    const std::string values = fmt::format("got {}, expected {}", element_text(actual.dtype(), a),
                                           element_text(actual.dtype(), b));
    first = actual.dim() == 0
                ? values
                : fmt::format("first at {}: {}", to_string(unravel(index, actual.sizes())), values);
  });
  if (count == 0 || actual.dim() == 0) return first;
  return fmt::format("{} of {} elements differ, {}", count, actual.numel(), first);
}

void check_close(const Tensor& actual, const Tensor& expected, std::optional<Tolerance> tolerance) {
  check_same_type(actual, expected);
  const Tensor right = core::on_host(expected);
  const std::string differences =
      describe_differences(core::on_host(actual), right,
                           tolerance ? *tolerance : default_tolerance(right, right.dtype()));
  if (!differences.empty()) throw RuntimeError(differences);
}

}  // namespace ridgeline::lab
