// The tensor handle.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>

#include "ridgeline/device.h"
#include "ridgeline/dtype.h"
#include "ridgeline/error.h"
#include "ridgeline/scalar.h"
#include "ridgeline/shape.h"

namespace ridgeline {

namespace detail {
struct TensorImpl;
}
class Operand;

/// A strided view of shared memory. Copying a Tensor copies the handle, never the elements, and
/// `const` protects the handle only. Sizes and strides never change, and count elements.
class Tensor {
 public:
  /// An undefined tensor: every use but assignment and `defined` throws.
  Tensor() = default;
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : impl_(std::exchange(other.impl_, nullptr)) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(impl_, other.impl_);
    return *this;
  }
  ~Tensor() {
    if (impl_ != nullptr) release(impl_);
  }

  bool defined() const { return impl_ != nullptr; }
  DType dtype() const;
  Device device() const;
  std::int64_t dim() const;
  std::int64_t numel() const;
  /// Valid while this tensor, or a copy of the handle, lives.
  Ints sizes() const;
  Ints strides() const;
  std::int64_t size(std::int64_t dim) const;
  std::int64_t stride(std::int64_t dim) const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::contiguous) const;
  /// Operators refuse to write to a read-only tensor, or to a view of one.
  bool is_read_only() const;

  /// The address of the element whose indices are all zero, in the device's memory.
  void* data() const;
  /// The same, typed. Throws TypeError if T is not the dtype.
  template <class T>
  T* data() const {
    return static_cast<T*>(data_as(dtype_of<T>()));
  }
  /// One element, exactly. Negative indices count from the end. It waits for a GPU.
  Scalar at(Ints index) const;
  /// The only element.
  Scalar item() const;

  // Views: they share this tensor's memory and have PyTorch's meaning.

  Tensor view(Ints sizes) const;
  /// The same bytes. If the dtypes differ in size, the last dimension grows or shrinks.
  Tensor view(DType dtype) const;
  Tensor permute(Ints dims) const;
  Tensor transpose(std::int64_t dim0, std::int64_t dim1) const;
  Tensor t() const;
  Tensor expand(Ints sizes) const;
  /// Python's `start:end:step` along `dim`. Unlike PyTorch's, the step may be negative.
  Tensor slice(std::int64_t dim, std::optional<std::int64_t> start = {},
               std::optional<std::int64_t> end = {}, std::int64_t step = 1) const;
  Tensor select(std::int64_t dim, std::int64_t index) const;
  Tensor squeeze() const;
  Tensor squeeze(std::int64_t dim) const;
  Tensor unsqueeze(std::int64_t dim) const;

  // Operators: these need the engine, `ridgeline::ridgeline`. See also ops.h.

  /// A view where the strides allow one, else a copy.
  Tensor reshape(Ints sizes) const;
  /// This tensor itself if nothing has to change.
  Tensor to(DType dtype, MemoryFormat format = MemoryFormat::preserve) const;
  Tensor to(Device device) const;
  Tensor contiguous(MemoryFormat format = MemoryFormat::contiguous) const;
  Tensor clone(MemoryFormat format = MemoryFormat::preserve) const;
  Tensor repeat(Ints repeats) const;

  // In-place operators return this tensor. The result is as if all inputs were read first.

  Tensor copy_(Operand source) const;
  Tensor fill_(Operand value) const;
  Tensor add_(Operand other) const;
  Tensor add_(Operand other, Operand alpha) const;
  Tensor sub_(Operand other) const;
  Tensor sub_(Operand other, Operand alpha) const;
  Tensor mul_(Operand other) const;
  Tensor div_(Operand other) const;
  Tensor neg_() const;

 private:
  friend struct detail::TensorImpl;
  explicit Tensor(detail::TensorImpl* impl) : impl_(impl) {}
  static void release(detail::TensorImpl* impl) noexcept;
  void* data_as(DType expected) const;

  detail::TensorImpl* impl_ = nullptr;
};

/// The elements, laid out as PyTorch prints them. Large tensors show only their edges.
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace ridgeline
