// Tensor's lifetime and accessors.

#include "ridgeline/tensor.h"

#include <memory>

#include "core/fail.h"
#include "core/gpu/blocks.h"
#include "core/large_blocks.h"
#include "core/plain.h"
#include "core/tensor_impl.h"
#include "core/transfer.h"

namespace ridgeline {

using detail::TensorImpl;

Tensor::Tensor(const Tensor& other) noexcept : impl_(other.impl_) {
  if (impl_ != nullptr) impl_->references.fetch_add(1, std::memory_order_relaxed);
}

namespace {

[[gnu::noinline]] void destroy_with_held(TensorImpl* impl) noexcept {
  if (impl->holds == TensorImpl::Holds::large_block) {
    core::free_large({impl->held, impl->data_class});
  } else if (impl->holds == TensorImpl::Holds::gpu_block) {
    cuda::release(static_cast<cuda::Block*>(impl->held));
  } else if (impl->holds == TensorImpl::Holds::base_tensor) {
    TensorImpl::adopt(static_cast<TensorImpl*>(impl->held));
  } else {
    const std::unique_ptr<std::function<void()>> release(
        static_cast<std::function<void()>*>(impl->held));
    if (impl->signature.device == Device{}) {
      (*release)();
    } else {
      cuda::give_back(*impl, std::move(*release));
    }
  }
  core::free_small(impl, impl->header_class);
}

Scalar element_at(const Tensor& tensor, std::int64_t offset) {
  if (tensor.device() != Device{}) {
    return element_at(core::on_host(core::make_view(tensor, {{}, {}, offset})), 0);
  }
  const DType dtype = tensor.dtype();
  return core::load(dtype, static_cast<const char*>(tensor.data()) + offset * itemsize(dtype));
}

}  // namespace

void Tensor::release(TensorImpl* impl) noexcept {
  // The only holder races with nobody, and can skip the locked instruction.
  if (impl->references.load(std::memory_order_acquire) != 1 &&
      impl->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (impl->holds == TensorImpl::Holds::nothing_else) {
    core::free_small(impl, impl->header_class);
  } else {
    destroy_with_held(impl);
  }
}

DType Tensor::dtype() const { return TensorImpl::checked(*this).signature.dtype; }
Device Tensor::device() const { return TensorImpl::checked(*this).signature.device; }
std::int64_t Tensor::dim() const { return TensorImpl::checked(*this).signature.rank; }
std::int64_t Tensor::numel() const { return TensorImpl::checked(*this).numel; }
Ints Tensor::sizes() const { return TensorImpl::checked(*this).sizes(); }
Ints Tensor::strides() const { return TensorImpl::checked(*this).strides(); }
bool Tensor::is_read_only() const { return TensorImpl::checked(*this).signature.read_only; }
void* Tensor::data() const { return TensorImpl::checked(*this).data; }

std::int64_t Tensor::size(std::int64_t dim) const {
  return sizes()[core::in_context("size", [&] { return core::existing_dim(dim, this->dim()); })];
}

std::int64_t Tensor::stride(std::int64_t dim) const {
  return strides()[core::in_context("stride",
                                    [&] { return core::existing_dim(dim, this->dim()); })];
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  return core::is_contiguous(sizes(), strides(), format);
}

void* Tensor::data_as(DType expected) const {
  if (dtype() != expected) {
    fail<TypeError>("data: the tensor holds {}, not {}", name(dtype()), name(expected));
  }
  return data();
}

Scalar Tensor::at(Ints index) const {
  const Ints shape = sizes();
  bool valid = index.size() == shape.size();
  std::int64_t offset = 0;
  for (std::size_t d = 0; valid && d < shape.size(); ++d) {
    valid = index[d] >= -shape[d] && index[d] < shape[d];
    if (valid) offset += (index[d] < 0 ? index[d] + shape[d] : index[d]) * strides()[d];
  }
  if (!valid) {
    fail<IndexError>("at: {} is not an index into shape {}", to_string(index), to_string(shape));
  }
  return element_at(*this, offset);
}

Scalar Tensor::item() const {
  if (numel() != 1) {
    fail<ValueError>("item: needs one element, but the shape is {}", to_string(sizes()));
  }
  return element_at(*this, 0);
}

}  // namespace ridgeline
