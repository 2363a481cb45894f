// How any extension module of ours passes tensors and dtypes to and from Python.
//
// With this header, nanobind converts `Tensor` and `DType` parameters and results. Those cannot be
// default arguments in `ridgeline._C` itself, which has no bridge until it is loaded.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>

#include "ridgeline/kernel.h"
#include "ridgeline/tensor.h"

namespace ridgeline::python {

namespace nb = nanobind;

/// The libraries whose arrays we take and return.
enum class Family : std::uint8_t { ridgeline, numpy, torch };

/// `ridgeline._C`'s conversions. All need the GIL; the tensors may be dropped without it.
struct Bridge {
  /// Absent for anything but an array of those libraries.
  std::optional<Family> (*family_of)(nb::handle object);
  /// Shares the memory of an array, or of anything with `__dlpack__`, and keeps it alive. Throws,
  /// for a tensor that requires grad too.
  Tensor (*share)(nb::handle object);
  /// Shares the tensor's memory. Imports the family's library if need be.
  nb::object (*to_python)(Tensor tensor, Family family);
  /// Reads our dtypes, NumPy's and PyTorch's.
  std::optional<DType> (*dtype_of)(nb::handle object);
  nb::handle (*dtype_object)(DType dtype);
  /// Throws for anything but a `ridgeline.Kernel`.
  const Kernel& (*kernel_of)(nb::handle object);
};

inline const Bridge& bridge() {
  static const Bridge* loaded = nullptr;
  if (loaded == nullptr) {
    const nb::object capsule = nb::module_::import_("ridgeline._C").attr("bridge");
    loaded = static_cast<const Bridge*>(nb::cast<nb::capsule>(capsule).data());
  }
  return *loaded;
}

}  // namespace ridgeline::python

namespace nanobind::detail {

/// Takes any family's array, and gives ours. Call `bridge().share` instead to have its error.
template <>
struct type_caster<ridgeline::Tensor> {
  NB_TYPE_CASTER(ridgeline::Tensor, const_name("ridgeline.Tensor"))

  bool from_python(handle source, std::uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      if (!ridgeline::python::bridge().family_of(source)) return false;
      value = ridgeline::python::bridge().share(source);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  static handle from_cpp(const ridgeline::Tensor& tensor, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    using ridgeline::python::Family;
    if (!tensor.defined()) return none().release();
    return ridgeline::python::bridge().to_python(tensor, Family::ridgeline).release();
  }
};

template <>
struct type_caster<ridgeline::DType> {
  NB_TYPE_CASTER(ridgeline::DType, const_name("ridgeline.dtype"))

  bool from_python(handle source, std::uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      const auto dtype = ridgeline::python::bridge().dtype_of(source);
      if (dtype) value = *dtype;
      return dtype.has_value();
    } catch (const std::exception&) {
      return false;
    }
  }

  static handle from_cpp(ridgeline::DType dtype, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return ridgeline::python::bridge().dtype_object(dtype).inc_ref();
  }
};

}  // namespace nanobind::detail
