#include "lab/fuzzer/values.h"

#include <algorithm>
#include <cmath>

#include "ridgeline/factories.h"

namespace ridgeline::lab::detail {
namespace {

constexpr std::uint64_t checkpoint_interval = 1 << 20;

template <class T, class Draw>
Tensor generate(Ints sizes, const Draw& draw) {
  Tensor values = empty(sizes, dtype_of<T>());
  std::generate_n(values.data<T>(), values.numel(), draw);
  return values;
}

/// The least float32 that rounds to 1 in `dtype`. PyTorch turns such draws into 0.
float rounds_to_one(DType dtype) {
  return static_cast<float>(1 - std::ldexp(1, -1 - ridgeline::detail::facts(dtype).digits));
}

}  // namespace

std::mt19937 ValueStream::engine_at(std::uint64_t offset) {
  const std::scoped_lock lock(mutex_);
  while (checkpoints_.size() <= offset / checkpoint_interval) {
    checkpoints_.push_back(checkpoints_.back());
    checkpoints_.back().discard(checkpoint_interval);
  }
  std::mt19937 engine = checkpoints_[offset / checkpoint_interval];
  engine.discard(offset % checkpoint_interval);
  return engine;
}

Tensor ValueStream::draw(std::uint64_t offset, Ints sizes, DType dtype) {
  std::mt19937 engine = engine_at(offset);
  if (dtype == DType::bool_) return generate<bool>(sizes, [&] { return engine() % 2 == 1; });
  if (!is_floating_point(dtype)) {
    return generate<std::int8_t>(sizes, [&] { return 1 + engine() % 126; });
  }
  if (dtype == DType::float64) {
    return generate<double>(sizes, [&] {
      const std::uint64_t high = engine() & 0x1FFFFF;
      return static_cast<double>(high << 32 | engine()) * 0x1p-53;
    });
  }
  return generate<float>(sizes, [&, limit = rounds_to_one(dtype)] {
    const float value = static_cast<float>(engine() & 0xFFFFFF) * 0x1p-24F;
    return value < limit ? value : 0;
  });
}

}  // namespace ridgeline::lab::detail
