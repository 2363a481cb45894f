// What operators and kernels are called with.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "ridgeline/tensor.h"

namespace ridgeline {

namespace detail {
struct ArgumentKey;
}

/// One argument of a call. It borrows tensors, lists and text, so use it as a parameter and do not
/// keep it.
class Argument {
 public:
  enum class Kind : std::uint8_t {
    none,
    tensor,
    number,
    ints,
    dtype,
    device,
    memory_format,
    text,
    tensors,  ///< for operators such as `cat`; a Kernel takes each tensor apart
  };

  Argument() = default;
  Argument(std::nullopt_t /*none*/) {}
  Argument(const Tensor& value) : form_(pack(Kind::tensor)), pointer_(&value) {}
  Argument(Scalar value) : form_(pack(Kind::number, value.kind_)), bits_(value.bits_) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Argument(T value) : Argument(Scalar(value)) {}
  Argument(Ints value) : form_(pack(Kind::ints, value.size())), pointer_(value.data()) {}
  Argument(DType value) : form_(pack(Kind::dtype, value)) {}
  Argument(Device value) : form_(pack(Kind::device, std::bit_cast<std::uint16_t>(value))) {}
  Argument(MemoryFormat value) : form_(pack(Kind::memory_format, value)) {}
  Argument(std::string_view value)
      : form_(pack(Kind::text, value.size())), pointer_(value.data()) {}
  Argument(const char* value) : Argument(std::string_view(value)) {}
  Argument(std::span<const Tensor> value)
      : form_(pack(Kind::tensors, value.size())), pointer_(value.data()) {}
  template <class T>
  Argument(const std::optional<T>& value) : Argument(value ? Argument(*value) : Argument()) {}

  Kind kind() const { return static_cast<Kind>(form_); }

  // Each of these requires the matching kind.
  const Tensor& tensor() const { return *static_cast<const Tensor*>(pointer_); }
  Scalar number() const { return {bits_, payload<Scalar::Kind>()}; }
  Ints ints() const { return items<std::int64_t>(); }
  DType dtype() const { return payload<DType>(); }
  Device device() const { return std::bit_cast<Device>(payload<std::uint16_t>()); }
  MemoryFormat memory_format() const { return payload<MemoryFormat>(); }
  std::string_view text() const { return {items<char>().data(), items<char>().size()}; }
  std::span<const Tensor> tensors() const { return items<Tensor>(); }

 private:
  friend struct detail::ArgumentKey;

  template <class Payload = int>
  static std::uint64_t pack(Kind kind, Payload payload = 0) {
    return static_cast<std::uint64_t>(payload) << 8 | static_cast<std::uint64_t>(kind);
  }
  template <class Payload>
  Payload payload() const {
    return static_cast<Payload>(form_ >> 8);
  }
  template <class Item>
  std::span<const Item> items() const {
    return {static_cast<const Item*>(pointer_), payload<std::size_t>()};
  }

  // Two whole words, which are passed in registers and never stall a load on a narrower store.
  std::uint64_t form_ = 0;  ///< the kind, and above it a length, an enumerator or a number's kind
  union {
    const void* pointer_ = nullptr;
    std::int64_t bits_;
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
