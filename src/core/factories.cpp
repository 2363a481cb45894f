// Tensors that are empty, constant, counted or wrapped.

#include "ridgeline/factories.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "core/interrupts.h"
#include "core/plain.h"
#include "core/promotion.h"
#include "core/recorder.h"
#include "core/tensor_impl.h"
#include "core/transfer.h"

namespace ridgeline {
namespace {

Layout checked_layout(Ints sizes, std::optional<Ints> strides) {
  if (!strides) return core::contiguous_layout(sizes);
  core::check_sizes(sizes);
  if (strides->size() != sizes.size()) {
    fail<ValueError>("shape {} and strides {} differ in length", to_string(sizes),
                     to_string(*strides));
  }
  core::extent(sizes, *strides);
  return {core::to_dims(sizes), core::to_dims(*strides)};
}

/// Inside `fuse`, each call of the kernel gets a copy of its own, as each eager call would.
Tensor new_in_each_call(Tensor tensor) {
  if (core::active_recorder == nullptr) return tensor;
  return core::active_recorder->record("clone", std::array{Argument(tensor)});
}

template <class ValueAt>
Tensor make_vector(std::int64_t count, DType dtype, Device device, const ValueAt& value_at) {
  core::check_available(device);
  const Tensor result = core::allocate({count}, {}, dtype, {});
  auto* const data = static_cast<char*>(result.data());
  const auto fill = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      core::store(dtype, data + i * itemsize(dtype), value_at(i));
    }
  };
  core::interruptible_for(count, /*grain=*/1 << 14, /*instructions_each=*/32, fill);
  return new_in_each_call(core::on_device(result, device));
}

}  // namespace

Tensor core::allocate(Ints sizes, std::optional<Ints> strides, DType dtype, Device device) {
  check_available(device);
  Layout layout = checked_layout(sizes, strides);
  const Extent reach = extent(layout.sizes, layout.strides);
  layout.offset = -reach.begin;
  return Blueprint({dtype, device}, layout, (reach.end - reach.begin) * itemsize(dtype)).allocate();
}

Tensor empty(Ints sizes, DType dtype, Device device) {
  return core::in_context(
      "empty", [&] { return new_in_each_call(core::allocate(sizes, {}, dtype, device)); });
}

Tensor empty_strided(Ints sizes, Ints strides, DType dtype, Device device) {
  return core::in_context("empty_strided", [&] {
    return new_in_each_call(core::allocate(sizes, strides, dtype, device));
  });
}

namespace {

Tensor filled(std::string_view name, Ints sizes, Scalar value, DType dtype, Device device) {
  return core::in_context(name, [&] {
    core::check_fits(dtype, value);
    Tensor result = core::allocate(sizes, {}, dtype, device);
    (device == Device{} ? core::plain_fill : core::fill_on_gpu)(result, value);
    return new_in_each_call(std::move(result));
  });
}

}  // namespace

Tensor zeros(Ints sizes, DType dtype, Device device) {
  return filled("zeros", sizes, 0, dtype, device);
}

Tensor ones(Ints sizes, DType dtype, Device device) {
  return filled("ones", sizes, 1, dtype, device);
}

Tensor full(Ints sizes, Scalar value, std::optional<DType> dtype, Device device) {
  return filled("full", sizes, value, dtype.value_or(core::default_dtype(value.kind())), device);
}

Tensor arange(Scalar end, std::optional<DType> dtype, Device device) {
  return arange(0, end, 1, dtype, device);
}

Tensor arange(Scalar start, Scalar end, Scalar step, std::optional<DType> dtype, Device device) {
  return core::in_context("arange", [&] {
    const bool integral =
        !start.is_floating_point() && !end.is_floating_point() && !step.is_floating_point();
    const DType type = dtype.value_or(integral ? DType::int64 : DType::float32);
    if (type == DType::bool_) fail<TypeError>("cannot count in bool");
    const std::int64_t count = core::range_length(start, end, step, integral);
    return make_vector(count, type, device, [&](std::int64_t i) -> Scalar {
      if (is_floating_point(type)) {
        return start.to_double() + static_cast<double>(i) * step.to_double();
      }
      return static_cast<std::uint64_t>(start.to_int()) +
             static_cast<std::uint64_t>(i) * static_cast<std::uint64_t>(step.to_int());
    });
  });
}

Tensor tensor(std::span<const Scalar> values, std::optional<DType> dtype, Device device) {
  return core::in_context("tensor", [&] {
    const Scalar::Kind kind = values.empty() ? Scalar::Kind::floating
                                             : std::ranges::max(values, {}, &Scalar::kind).kind();
    const DType type = dtype.value_or(core::default_dtype(kind));
    return make_vector(std::ssize(values), type, device, [&](std::int64_t i) {
      if (!is_floating_point(type)) core::check_fits(type, values[i]);
      return values[i];
    });
  });
}

[[gnu::flatten]] Tensor from_blob(void* data, Ints sizes, DType dtype, BlobOptions options) {
  return core::in_context("from_blob", [&] {
    core::check_available(options.device);
    const Layout layout = checked_layout(sizes, options.strides);
    if (data == nullptr && core::numel(sizes) != 0) {
      fail<ValueError>("the data of shape {} is null", to_string(sizes));
    }
    if (options.device != Device{} &&
        reinterpret_cast<std::uintptr_t>(data) % itemsize(dtype) != 0) {
      fail<ValueError>("on a GPU, data of {} must be aligned to {} bytes", name(dtype),
                       itemsize(dtype));
    }
    const core::Signature signature{
        .dtype = dtype, .device = options.device, .read_only = options.read_only};
    return core::Blueprint(signature, layout, 0).wrap(data, std::move(options.release));
  });
}

}  // namespace ridgeline
