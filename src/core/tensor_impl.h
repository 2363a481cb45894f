// What a Tensor points to, and the ways to make one.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <new>
#include <optional>

#include "core/layout.h"
#include "core/small_blocks.h"
#include "ridgeline/tensor.h"

namespace ridgeline::core {

/// All that a plan depends on besides sizes and strides, in one word.
struct alignas(8) Signature {
  DType dtype = DType::float32;
  Device device;
  std::uint8_t rank = 0;
  bool read_only = false;
  bool placeholder = false;  ///< stands for a value of a graph that is being recorded
  std::uint16_t unused = 0;
};

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  return ((hash >> 29) ^ hash ^ word) * 0x9E3779B97F4A7C15;
}

}  // namespace ridgeline::core

/// One small block holds this header, then the sizes and strides, then the elements if they fit.
struct ridgeline::detail::TensorImpl {
  enum class Holds : std::uint8_t {
    nothing_else,
    large_block,
    gpu_block,
    base_tensor,
    foreign_memory
  };

  std::atomic<std::uint32_t> references = 1;
  std::uint8_t header_class = 0;
  Holds holds = Holds::nothing_else;
  std::uint16_t data_class = 0;
  void* held = nullptr;
  char* data = nullptr;
  std::int64_t numel = 0;
  std::uint64_t layout_hash = 0;  ///< of the signature, the sizes and the strides
  core::Signature signature;

  std::int64_t* dims() { return reinterpret_cast<std::int64_t*>(this + 1); }
  const std::int64_t* dims() const { return reinterpret_cast<const std::int64_t*>(this + 1); }
  Ints sizes() const { return std::span(dims(), signature.rank); }
  Ints strides() const { return std::span(dims() + signature.rank, signature.rank); }
  Layout layout() const { return {core::to_dims(sizes()), core::to_dims(strides())}; }

  /// The tensor that holds this one's memory.
  const TensorImpl& owner() const {
    return holds == Holds::base_tensor ? *static_cast<const TensorImpl*>(held) : *this;
  }

  /// Null for an undefined tensor.
  static TensorImpl* of(const Tensor& tensor) { return tensor.impl_; }
  /// Throws for an undefined tensor or a placeholder.
  static TensorImpl& checked(const Tensor& tensor);
  /// Takes over one reference.
  static Tensor adopt(TensorImpl* impl) { return Tensor(impl); }
};

namespace ridgeline::core {

/// A tensor's header worked out ahead, so that making such a tensor is a few stores.
class Blueprint {
 public:
  /// For `bytes` of memory that start at offset 0 of `layout`. Checks nothing.
  Blueprint(Signature signature, const Layout& layout, std::int64_t bytes);

  std::int64_t bytes() const { return bytes_; }

  /// A tensor with memory of its own. Throws MemoryError.
  Tensor allocate() const {
    detail::TensorImpl* const impl = make_header();
    Tensor tensor = detail::TensorImpl::adopt(impl);
    if (inline_offset_ != 0) [[likely]] {
      impl->data = reinterpret_cast<char*>(impl) + inline_offset_ + byte_offset_;
    } else {
      allocate_apart(*impl);
    }
    return tensor;
  }

  /// A view of `base`. The layout's offset counts from `shift` bytes past base's first element.
  Tensor view_of(const Tensor& base, std::int64_t shift = 0) const;

  /// A tensor over memory that `release`, if any, frees.
  Tensor wrap(void* data, std::function<void()> release) const;

 private:
  void allocate_apart(detail::TensorImpl& impl) const;

  detail::TensorImpl* make_header() const {
    auto* const impl =
        new (allocate_small(header_class_)) detail::TensorImpl{.header_class = header_class_,
                                                               .numel = numel_,
                                                               .layout_hash = hash_,
                                                               .signature = signature_};
    // A size and a stride at a time: short enough that a call to memcpy would cost more.
    const std::int64_t* const dims = dims_.data();
    for (std::size_t i = 0, count = dims_.size(); i < count; i += 2) {
      std::memcpy(impl->dims() + i, dims + i, 2 * sizeof(std::int64_t));
      asm("");
    }
    return impl;
  }

  Signature signature_;
  std::uint8_t header_class_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t inline_offset_ = 0;  ///< of the elements in the header's block; 0 if they are apart
  std::int64_t byte_offset_ = 0;
  std::int64_t numel_ = 0;
  std::uint64_t hash_ = 0;
  boost::container::small_vector<std::int64_t, 12> dims_;
};

/// Throws RuntimeError unless tensors can be made on `device`.
void check_available(Device device);

/// An unwritten tensor, which is row-major if there are no `strides`. Checks everything.
Tensor allocate(Ints sizes, std::optional<Ints> strides, DType dtype, Device device);

/// A view of `base`, whose first element is offset 0 of `layout`.
Tensor make_view(const Tensor& base, const Layout& layout);

}  // namespace ridgeline::core
