// Random tensors.

#include "core/random.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "core/fail.h"
#include "core/interrupts.h"
#include "core/philox.h"
#include "core/plain.h"
#include "core/recorder.h"
#include "core/tensor_impl.h"
#include "core/transfer.h"
#include "ridgeline/factories.h"

namespace ridgeline {
namespace {

/// Roughly, for Philox's rounds and a transform of their result.
constexpr double instructions_per_value = 128;

/// Element i is `value_of` the 128 random bits at the generator's offset plus i.
template <class ValueOf>
Tensor random_tensor(Ints sizes, DType dtype, Device device, Generator& generator,
                     const ValueOf& value_of) {
  core::check_available(device);
  const Tensor result = empty(sizes, dtype);
  auto* const data = static_cast<char*>(result.data());
  const std::uint64_t seed = generator.seed();
  const std::uint64_t first = generator.advance(result.numel());
  core::interruptible_for(result.numel(), 1 << 12, instructions_per_value,
                          [&](std::int64_t begin, std::int64_t end) {
                            for (std::int64_t i = begin; i < end; ++i) {
                              const auto [a, b] = core::random_bits(seed, first + i);
                              core::store(dtype, data + i * itemsize(dtype), value_of(a, b));
                            }
                          });
  return core::on_device(result, device);
}

/// Inside `fuse`, the kernel draws the values on each call.
template <class... Arguments>
Tensor record(std::string_view name, const Generator& generator, const Arguments&... arguments) {
  if (&generator != &default_generator())
    fail<RuntimeError>("{}: inside fuse, give the generator to the kernel's run() instead", name);
  return core::active_recorder->record(name, std::array{Argument(arguments)...});
}

/// In [0, 1), and exact with `bits` of precision, so that no rounding reaches 1.
double unit_interval(std::uint64_t word, int bits) {
  return static_cast<double>(word >> (64 - bits)) / static_cast<double>(std::uint64_t{1} << bits);
}

}  // namespace

int core::random_precision(DType dtype) {
  if (!is_floating_point(dtype)) fail<TypeError>("needs a floating dtype, not {}", name(dtype));
  return detail::facts(dtype).digits;
}

void core::check_random_range(std::int64_t low, std::int64_t high, DType dtype) {
  if (low >= high) fail<ValueError>("the range [{}, {}) is empty", low, high);
  if (!core::holds_range(dtype, low, high - 1))
    fail<ValueError>("{} cannot hold every integer in [{}, {})", name(dtype), low, high);
}

Tensor rand(Ints sizes, DType dtype, Device device, Generator& generator) {
  if (core::active_recorder != nullptr)
    return record("rand", generator, sizes, dtype, std::nullopt, device);
  return core::in_context("rand", [&] {
    const int bits = core::random_precision(dtype);
    return random_tensor(sizes, dtype, device, generator,
                         [&](std::uint64_t a, std::uint64_t) { return unit_interval(a, bits); });
  });
}

Tensor randn(Ints sizes, DType dtype, Device device, Generator& generator) {
  if (core::active_recorder != nullptr)
    return record("randn", generator, sizes, dtype, std::nullopt, device);
  return core::in_context("randn", [&] {
    const bool wide = core::random_precision(dtype) > std::numeric_limits<float>::digits;
    return random_tensor(sizes, dtype, device, generator, [&](std::uint64_t a, std::uint64_t b) {
      // Box and Muller's transform.
      const double radius = std::sqrt(-2 * std::log(1 - unit_interval(a, 53)));
      const double angle = 2 * std::numbers::pi * unit_interval(b, 53);
      return radius * (wide ? std::cos(angle) : std::cos(static_cast<float>(angle)));
    });
  });
}

Tensor randint(std::int64_t low, std::int64_t high, Ints sizes, DType dtype, Device device,
               Generator& generator) {
  if (core::active_recorder != nullptr)
    return record("randint", generator, low, high, sizes, dtype, std::nullopt, device);
  return core::in_context("randint", [&] {
    core::check_random_range(low, high, dtype);
    const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
    return random_tensor(sizes, dtype, device, generator, [&](std::uint64_t a, std::uint64_t b) {
      // The top of a 128-bit fraction times the range: its bias is under 2^-64.
      __extension__ using Wide = unsigned __int128;
      const Wide scaled = Wide{a} * range + (Wide{b} * range >> 64);
      return Scalar(static_cast<std::uint64_t>(low) + static_cast<std::uint64_t>(scaled >> 64));
    });
  });
}

}  // namespace ridgeline
