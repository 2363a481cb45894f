// Functions that make tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>

#include "ridgeline/generator.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

/// Uninitialised and row-major.
Tensor empty(Ints sizes, DType dtype = DType::float32, Device device = {});
/// Uninitialised, with the given strides, which may be zero or negative.
Tensor empty_strided(Ints sizes, Ints strides, DType dtype = DType::float32, Device device = {});

Tensor zeros(Ints sizes, DType dtype = DType::float32, Device device = {});
Tensor ones(Ints sizes, DType dtype = DType::float32, Device device = {});

// Without a dtype, these take it from their numbers: bool, int64 or float32.

Tensor full(Ints sizes, Scalar value, std::optional<DType> dtype = {}, Device device = {});
Tensor arange(Scalar end, std::optional<DType> dtype = {}, Device device = {});
Tensor arange(Scalar start, Scalar end, Scalar step = 1, std::optional<DType> dtype = {},
              Device device = {});
/// A vector of the given values.
Tensor tensor(std::span<const Scalar> values, std::optional<DType> dtype = {}, Device device = {});
inline Tensor tensor(std::initializer_list<Scalar> values, std::optional<DType> dtype = {},
                     Device device = {}) {
  return tensor(std::span(values.begin(), values.size()), dtype, device);
}

/// Uniform in [0, 1).
Tensor rand(Ints sizes, DType dtype = DType::float32, Device device = {},
            Generator& generator = default_generator());
/// Standard normal.
Tensor randn(Ints sizes, DType dtype = DType::float32, Device device = {},
             Generator& generator = default_generator());
/// Uniform over the integers in [low, high).
Tensor randint(std::int64_t low, std::int64_t high, Ints sizes, DType dtype = DType::int64,
               Device device = {}, Generator& generator = default_generator());

struct BlobOptions {
  /// In elements, and of any sign. Row-major if absent.
  std::optional<Ints> strides{};
  Device device{};
  bool read_only = false;
  /// Called once, when the last view of the memory is gone, unless `from_blob` throws. On a GPU it
  /// also waits for our work on the memory, and may then run in a later `cuda::synchronize`.
  std::function<void()> release{};
};

/// Wraps the caller's memory without a copy. `data` is the element whose indices are all zero; it
/// needs no alignment on the CPU, and that of one element on a GPU.
Tensor from_blob(void* data, Ints sizes, DType dtype, BlobOptions options = {});

}  // namespace ridgeline
