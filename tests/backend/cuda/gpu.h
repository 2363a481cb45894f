// What the GPU's tests share.
#pragma once

#include "support/engine.h"

namespace ridgeline::test {

inline constexpr Device gpu{DeviceType::cuda, 0};

/// The bits of `expected`, which is on the CPU.
inline testing::AssertionResult same_on_gpu(const Tensor& actual, const Tensor& expected) {
  if (actual.device() != gpu) return testing::AssertionFailure() << "not on the GPU";
  return same_elements(actual.to(Device{}), expected);
}

}  // namespace ridgeline::test
