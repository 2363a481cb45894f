// What operators and kernels are called with.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "ridgeline/tensor.h"

namespace ridgeline {

/// One argument of a call. It borrows tensors and lists, so use it as a parameter and do not keep
/// it.
class Argument {
 public:
  enum class Kind : std::uint8_t { none, tensor, number, ints, dtype, device, memory_format };

  Argument() : tensor_(nullptr) {}
  Argument(std::nullopt_t /*none*/) : Argument() {}
  Argument(const Tensor& value) : kind_(Kind::tensor), tensor_(&value) {}
  Argument(Scalar value) : kind_(Kind::number), number_(value) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Argument(T value) : Argument(Scalar(value)) {}
  Argument(Ints value) : kind_(Kind::ints), ints_(value) {}
  Argument(DType value) : kind_(Kind::dtype), dtype_(value) {}
  Argument(Device value) : kind_(Kind::device), device_(value) {}
  Argument(MemoryFormat value) : kind_(Kind::memory_format), memory_format_(value) {}

  Kind kind() const { return kind_; }

  // Each of these requires the matching kind.
  const Tensor& tensor() const { return *tensor_; }
  Scalar number() const { return number_; }
  Ints ints() const { return ints_; }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  MemoryFormat memory_format() const { return memory_format_; }

 private:
  Kind kind_ = Kind::none;
  union {
    const Tensor* tensor_;
    Scalar number_;
    Ints ints_;
    DType dtype_;
    Device device_;
    MemoryFormat memory_format_;
  };
};

/// A tensor or a plain number.
class Operand : public Argument {
 public:
  Operand(const Tensor& value) : Argument(value) {}
  Operand(Scalar value) : Argument(value) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T value) : Argument(value) {}
};

}  // namespace ridgeline
