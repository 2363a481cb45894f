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
using cuda::to_address;

char* pointer_to(BytesOf place) { return static_cast<char*>(place.tensor.data()) + place.offset; }

void upload(BytesOf target, const void* source, std::int64_t count) {
  const cuda::Context context(target.tensor.device());
  cuda::use(context, target.tensor);
  // The driver has read pageable memory when it returns, but reads pinned memory later. A few
  // bytes go by way of the stack, so that a 0-dim operand does not stall the stream.
  std::array<char, 64> pageable;
  const bool is_small = count <= std::ssize(pageable);
  if (is_small) source = std::memcpy(pageable.data(), source, count);
  driver().cuMemcpyHtoDAsync_v2(to_address(pointer_to(target)), source, count, context.stream);
  if (!is_small) context.finish();
}

void download(void* target, BytesOf source, std::int64_t count) {
  const cuda::Context context(source.tensor.device());
  cuda::use(context, source.tensor);
  driver().cuMemcpyDtoHAsync_v2(target, to_address(pointer_to(source)), count, context.stream);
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
    cuda::use(context, target.tensor);
    cuda::use(context, source.tensor);
    driver().cuMemcpyDtoDAsync_v2(to_address(pointer_to(target)), to_address(pointer_to(source)),
                                  count, context.stream);
  }
}

void fill_bytes(BytesOf target, std::uint8_t value, std::int64_t count) {
  if (count == 0) return;
  if (target.tensor.device() == Device{}) {
    std::memset(pointer_to(target), value, count);
    return;
  }
  const cuda::Context context(target.tensor.device());
  cuda::use(context, target.tensor);
  driver().cuMemsetD8Async(to_address(pointer_to(target)), value, count, context.stream);
}

Tensor on_device(const Tensor& tensor, Device device) {
  if (tensor.device() == device) return tensor;
  check_available(device);
  Layout layout = detail::TensorImpl::of(tensor)->layout();
  const auto [begin, end] = extent(layout.sizes, layout.strides);
  const std::int64_t item = itemsize(tensor.dtype());
  layout.offset = -begin;
  Tensor copy = Blueprint({tensor.dtype(), device}, layout, (end - begin) * item).allocate();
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
