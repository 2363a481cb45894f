#include "core/transfer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/gpu/blocks.h"
#include "core/gpu/context.h"
#include "core/plain.h"
#include "core/tensor_impl.h"
#include "ridgeline/factories.h"

namespace ridgeline::core {
namespace {

using cuda::driver;

char* pointer_to(BytesOf place) { return static_cast<char*>(place.tensor.data()) + place.offset; }

/// The same on a GPU, for work that is about to be queued in `context`.
cuda::Address address_in(const cuda::Context& context, BytesOf place) {
  cuda::use(context, place.tensor);
  return cuda::to_address(pointer_to(place));
}

void upload(BytesOf target, const void* source, std::int64_t count) {
  const cuda::Context context(target.tensor.device());
  context.refuse_capture();
  // The driver has read pageable memory when it returns, but reads pinned memory later. A few
  // bytes go by way of the stack, so that a 0-dim operand does not stall the stream.
  std::array<char, 64> pageable;
  const bool is_small = count <= std::ssize(pageable);
  if (is_small) source = std::memcpy(pageable.data(), source, count);
  driver().cuMemcpyHtoDAsync_v2(address_in(context, target), source, count, context.stream);
  if (!is_small) context.finish();
}

void download(void* target, BytesOf source, std::int64_t count) {
  const cuda::Context context(source.tensor.device());
  context.refuse_capture();
  driver().cuMemcpyDtoHAsync_v2(target, address_in(context, source), count, context.stream);
  context.finish();
}

}  // namespace

void copy_bytes(BytesOf target, BytesOf source, std::int64_t count) {
  const Device to = target.tensor.device();
  const Device from = source.tensor.device();
  if (count == 0) return;
  if (to == Device{} && from == Device{}) {
    std::memcpy(pointer_to(target), pointer_to(source), count);
  } else if (from == Device{}) {
    upload(target, pointer_to(source), count);
  } else if (to == Device{}) {
    download(pointer_to(target), source, count);
  } else if (to != from) {
    const Tensor between = empty({count}, DType::uint8);
    download(between.data(), source, count);
    upload(target, between.data(), count);
  } else {
    const cuda::Context context(to);
    driver().cuMemcpyDtoDAsync_v2(address_in(context, target), address_in(context, source), count,
                                  context.stream);
  }
}

void fill_bytes(BytesOf target, std::uint8_t value, std::int64_t count) {
  if (count == 0) return;
  if (target.tensor.device() == Device{}) {
    std::memset(pointer_to(target), value, count);
    return;
  }
  const cuda::Context context(target.tensor.device());
  driver().cuMemsetD8Async(address_in(context, target), value, count, context.stream);
}

Tensor on_device(const Tensor& tensor, Device device) {
  if (tensor.device() == device) return tensor;
  const auto [begin, end] = extent(tensor.sizes(), tensor.strides());
  const std::int64_t item = itemsize(tensor.dtype());
  Tensor copy = allocate(tensor.sizes(), tensor.strides(), tensor.dtype(), device);
  copy_bytes({copy, begin * item}, {tensor, begin * item}, (end - begin) * item);
  return copy;
}

void fill_on_gpu(const Tensor& target, Scalar value) {
  const std::int64_t item = itemsize(target.dtype());
  const std::int64_t bytes = target.numel() * item;
  const std::uint64_t bits = to_bits(target.dtype(), value);
  if (bits == 0 || item == 1 || bytes == 0) return fill_bytes({target}, bits, bytes);
  upload({target}, &bits, item);
  for (std::int64_t done = item; done < bytes; done *= 2) {
    copy_bytes({target, done}, {target}, std::min(done, bytes - done));
  }
}

}  // namespace ridgeline::core
