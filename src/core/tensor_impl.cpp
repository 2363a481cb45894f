#include "core/tensor_impl.h"

#include <bit>
#include <utility>

#include "core/fail.h"
#include "core/gpu/blocks.h"
#include "core/gpu/driver.h"
#include "core/large_blocks.h"

namespace ridgeline::core {

using detail::TensorImpl;

Blueprint::Blueprint(Signature signature, const Layout& layout, std::int64_t bytes)
    : signature_(signature),
      bytes_(bytes),
      byte_offset_(layout.offset * itemsize(signature.dtype)),
      numel_(numel(layout.sizes)) {
  signature_.rank = static_cast<std::uint8_t>(layout.rank());
  for (const std::int64_t size : layout.sizes) dims_.emplace_back(size);
  for (const std::int64_t stride : layout.strides) dims_.emplace_back(stride);
  hash_ = mix(0, std::bit_cast<std::uint64_t>(signature_));
  for (const std::int64_t word : dims_) hash_ = mix(hash_, word);

  const std::int64_t header =
      round_up(static_cast<std::int64_t>(sizeof(TensorImpl) + dims_.size() * sizeof(dims_[0])), 64);
  if (signature.device == Device{} && header + bytes <= small_class_bytes.back()) {
    inline_offset_ = header;
    header_class_ = small_class(header + bytes);
  } else {
    header_class_ = small_class(header);
  }
}

void Blueprint::allocate_apart(TensorImpl& impl) const {
  if (signature_.device == Device{}) {
    const LargeBlock block = allocate_large(bytes_);
    impl.held = block.data;
    impl.data_class = block.size_code;
    impl.holds = TensorImpl::Holds::large_block;
    impl.data = static_cast<char*>(impl.held) + byte_offset_;
  } else if (bytes_ > 0) {
    const auto [block, data] = cuda::allocate(signature_.device, bytes_);
    impl.held = block;
    impl.holds = TensorImpl::Holds::gpu_block;
    impl.data = data + byte_offset_;
  }
}

Tensor Blueprint::view_of(const Tensor& base, std::int64_t shift) const {
  TensorImpl* const parent = TensorImpl::of(base);
  // Hold the owner itself, so that views of views form no chain.
  TensorImpl* const owner = parent->holds == TensorImpl::Holds::base_tensor
                                ? static_cast<TensorImpl*>(parent->held)
                                : parent;
  TensorImpl* const impl = make_header();
  owner->references.fetch_add(1, std::memory_order_relaxed);
  impl->holds = TensorImpl::Holds::base_tensor;
  impl->held = owner;
  impl->data = numel_ == 0 ? parent->data : parent->data + shift + byte_offset_;
  return TensorImpl::adopt(impl);
}

Tensor Blueprint::wrap(void* data, std::function<void()> release) const {
  TensorImpl* const impl = make_header();
  Tensor tensor = TensorImpl::adopt(impl);
  impl->data = static_cast<char*>(data);
  if (release) {
    impl->held = new std::function<void()>(std::move(release));
    impl->holds = TensorImpl::Holds::foreign_memory;
  }
  return tensor;
}

void check_available(Device device) {
  if (device != Device{}) cuda::check_usable(device);
}

Tensor make_view(const Tensor& base, const Layout& layout) {
  return Blueprint(TensorImpl::checked(base).signature, layout, 0).view_of(base);
}

}  // namespace ridgeline::core

bool ridgeline::is_available(Device device) {
  return device == Device{} || cuda::is_usable(device);
}

ridgeline::detail::TensorImpl& ridgeline::detail::TensorImpl::checked(const Tensor& tensor) {
  if (tensor.impl_ == nullptr) fail<ValueError>("the tensor is undefined");
  if (tensor.impl_->signature.placeholder) {
    fail<RuntimeError>(
        "inside fuse a tensor is a placeholder, with no sizes, dtype or data to read or branch on");
  }
  return *tensor.impl_;
}
