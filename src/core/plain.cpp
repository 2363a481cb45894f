#include "core/plain.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/interrupts.h"
#include "core/promotion.h"
#include "core/walk.h"
#include "ridgeline/threads.h"

namespace ridgeline::core {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::int64_t elements_per_task = 1 << 15;

void write_low_bytes(void* address, std::uint64_t bits, std::int64_t bytes) {
  // Constant lengths compile to one store each.
  if (bytes == 1) std::memcpy(address, &bits, 1);
  if (bytes == 2) std::memcpy(address, &bits, 2);
  if (bytes == 4) std::memcpy(address, &bits, 4);
  if (bytes == 8) std::memcpy(address, &bits, 8);
}

/// Calls `visit(offsets)` for each element of `sizes`, on all threads.
template <class Visit>
void walk_in_parallel(Ints sizes, std::span<const Ints> strides, const Visit& visit) {
  ridgeline::parallel_for(
      numel(sizes), elements_per_task,
      [&](std::int64_t begin, std::int64_t end) { walk(sizes, strides, begin, end, visit); });
}

}  // namespace

void store(DType dtype, void* address, Scalar value) {
  write_low_bytes(address, to_bits(dtype, value), itemsize(dtype));
}

void check_fits(DType dtype, Scalar value) {
  if (!fits(dtype, value)) {
    fail<RuntimeError>("{} is beyond the range of {}", to_string(value), name(dtype));
  }
}

std::int64_t range_length(Scalar start, Scalar end, Scalar step, bool integral) {
  const double steps = (end.to_double() - start.to_double()) / step.to_double();
  if (!(steps >= 0 && steps < 0x1p62) || (integral && step.to_int() == 0)) {
    fail<ValueError>("steps of {} do not lead from {} to {}", to_string(step), to_string(start),
                     to_string(end));
  }
  if (!integral) return static_cast<std::int64_t>(std::ceil(steps));
  __extension__ using Wide = __int128;
  const Wide distance = Wide{end.to_int()} - start.to_int();
  return static_cast<std::int64_t>(distance / step.to_int() + (distance % step.to_int() != 0));
}

void plain_copy(const Tensor& target, const Tensor& source) {
  if (target.sizes() != source.sizes()) {
    fail<ValueError>("copy: shapes {} and {} differ", to_string(target.sizes()),
                     to_string(source.sizes()));
  }
  auto* const to = static_cast<char*>(target.data());
  const auto* const from = static_cast<const char*>(source.data());
  const DType to_dtype = target.dtype();
  const DType from_dtype = source.dtype();
  const std::int64_t to_size = itemsize(to_dtype);
  const std::int64_t from_size = itemsize(from_dtype);
  if (to_dtype == from_dtype && target.strides() == source.strides() &&
      is_dense(target.sizes(), target.strides())) {
    std::copy_n(from, target.numel() * to_size, to);
    return;
  }
  walk_in_parallel(target.sizes(), std::array{target.strides(), source.strides()}, [&](Ints at) {
    if (to_dtype == from_dtype) {
      std::memcpy(to + at[0] * to_size, from + at[1] * to_size, to_size);
    } else {
      store(to_dtype, to + at[0] * to_size, load(from_dtype, from + at[1] * from_size));
    }
  });
}

void plain_fill(const Tensor& target, Scalar value) {
  auto* const data = static_cast<char*>(target.data());
  const std::int64_t size = itemsize(target.dtype());
  const std::uint64_t bits = to_bits(target.dtype(), value);
  if (!is_dense(target.sizes(), target.strides())) {
    walk_in_parallel(target.sizes(), std::array{target.strides()},
                     [&](Ints at) { write_low_bytes(data + at[0] * size, bits, size); });
    return;
  }
  std::array<char, 256> pattern{};
  for (std::size_t at = 0; at < pattern.size(); at += size) {
    write_low_bytes(&pattern[at], bits, size);
  }
  constexpr std::int64_t period = pattern.size();
  const auto fill = [&](std::int64_t begin, std::int64_t end) {
    for (; begin + period <= end; begin += period) std::memcpy(data + begin, &pattern, period);
    std::memcpy(data + begin, &pattern, end - begin);
  };
  interruptible_for(target.numel() * size, 1024 * period, /*instructions_each=*/1, fill);
}

}  // namespace ridgeline::core
