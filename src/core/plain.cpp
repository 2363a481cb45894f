#include "core/plain.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/half.h"
#include "core/interrupts.h"
#include "core/promotion.h"
#include "core/walk.h"
#include "ridgeline/threads.h"

namespace ridgeline::core {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::int64_t elements_per_task = 1 << 15;

template <class T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

void write_low_bytes(void* address, std::uint64_t bits, std::int64_t bytes) {
  // Constant lengths compile to one store each.
  if (bytes == 1) std::memcpy(address, &bits, 1);
  if (bytes == 2) std::memcpy(address, &bits, 2);
  if (bytes == 4) std::memcpy(address, &bits, 4);
  if (bytes == 8) std::memcpy(address, &bits, 8);
}

/// Integers round once, not by way of a double.
float to_float(Scalar value) {
  if (value.exceeds_int64()) return static_cast<float>(static_cast<std::uint64_t>(value.to_int()));
  return value.is_floating_point() ? static_cast<float>(value.to_double())
                                   : static_cast<float>(value.to_int());
}

/// x86's conversion, which PyTorch uses for int8, int16 and int32.
std::int64_t to_int32(Scalar value) {
  const std::int64_t wide = value.to_int();
  const bool overflows = value.is_floating_point() && (wide < INT32_MIN || wide > INT32_MAX);
  return overflows ? INT32_MIN : wide;
}

/// x86's too: the upper half of the range is converted apart.
std::uint64_t to_uint64(Scalar value) {
  if (!value.is_floating_point() || !(value.to_double() >= 0x1p63)) return value.to_int();
  return Scalar(value.to_double() - 0x1p63).to_int() ^ INT64_MIN;
}

bool fits(DType dtype, Scalar value) {
  const double real = value.to_double();
  if (dtype == DType::bool_) return true;
  if (is_floating_point(dtype)) return !std::isfinite(real) || std::abs(real) <= largest(dtype);
  if (dtype == DType::uint64) return !value.is_floating_point() || (real >= 0 && real < 0x1p64);
  const bool is_unsigned = !is_signed(dtype);
  const std::int64_t high = highest(dtype);
  // A negative integer may wrap into an unsigned dtype; a negative float may not.
  const std::int64_t low = is_unsigned ? -high : -high - 1;
  if (!value.is_floating_point()) return value.to_int() >= low && value.to_int() <= high;
  return real >= (is_unsigned ? 0 : static_cast<double>(low)) &&
         real < static_cast<double>(high) + 1;
}

/// Calls `visit(offsets)` for each element of `sizes`, on all threads.
template <class Visit>
void walk_in_parallel(Ints sizes, std::span<const Ints> strides, const Visit& visit) {
  ridgeline::parallel_for(
      numel(sizes), elements_per_task,
      [&](std::int64_t begin, std::int64_t end) { walk(sizes, strides, begin, end, visit); });
}

}  // namespace

Scalar load(DType dtype, const void* address) {
  switch (dtype) {
    case DType::bool_:
      return read<std::uint8_t>(address) != 0;
    case DType::uint8:
      return read<std::uint8_t>(address);
    case DType::int8:
      return read<std::int8_t>(address);
    case DType::int16:
      return read<std::int16_t>(address);
    case DType::int32:
      return read<std::int32_t>(address);
    case DType::int64:
      return read<std::int64_t>(address);
    case DType::float16:
      return from_float16(read<std::uint16_t>(address));
    case DType::bfloat16:
      return from_bfloat16(read<std::uint16_t>(address));
    case DType::uint16:
      return read<std::uint16_t>(address);
    case DType::uint32:
      return read<std::uint32_t>(address);
    case DType::uint64:
      return Scalar::from_unsigned(read<std::uint64_t>(address));
    case DType::float8_e4m3fn:
      return from_float8_e4m3fn(read<std::uint8_t>(address));
    case DType::float8_e5m2:
      return from_float8_e5m2(read<std::uint8_t>(address));
    case DType::float32:
      return read<float>(address);
    default:
      return read<double>(address);
  }
}

std::uint64_t to_bits(DType dtype, Scalar value) {
  switch (dtype) {
    case DType::bool_:
      return value.to_bool() ? 1 : 0;
    case DType::uint8:
      return static_cast<std::uint8_t>(value.to_int());
    case DType::int8:
      return static_cast<std::uint8_t>(to_int32(value));
    case DType::int16:
    case DType::uint16:
      return static_cast<std::uint16_t>(to_int32(value));
    case DType::int32:
      return static_cast<std::uint32_t>(to_int32(value));
    case DType::int64:
      return static_cast<std::uint64_t>(value.to_int());
    case DType::uint32:
      return static_cast<std::uint32_t>(value.to_int());
    case DType::uint64:
      return to_uint64(value);
    case DType::float8_e4m3fn:
      return to_float8_e4m3fn(to_float(value));
    case DType::float8_e5m2:
      return to_float8_e5m2(to_float(value));
    case DType::float16:
      return to_float16(to_float(value));
    case DType::bfloat16:
      return to_bfloat16(to_float(value));
    case DType::float32:
      return std::bit_cast<std::uint32_t>(to_float(value));
    default:
      return std::bit_cast<std::uint64_t>(value.to_double());
  }
}

void store(DType dtype, void* address, Scalar value) {
  write_low_bytes(address, to_bits(dtype, value), itemsize(dtype));
}

Scalar convert(DType dtype, Scalar value) {
  const std::uint64_t bits = to_bits(dtype, value);
  return load(dtype, &bits);
}

double largest(DType dtype) {
  // The bits that the formula would give are its NaN.
  if (dtype == DType::float8_e4m3fn) return 448;
  const detail::DTypeFacts& facts = detail::facts(dtype);
  return std::ldexp(1 - std::ldexp(1, -facts.digits), facts.max_exponent);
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
