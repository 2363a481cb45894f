#include "arrays/numpy.h"

#define RIDGELINE_HOLDS_NUMPY_API
#include "arrays/numpy_api.h"

#include <array>
#include <bit>
#include <ranges>

#include "arrays/owner.h"
#include "errors.h"
#include "tensor/object.h"

namespace ridgeline::python::numpy {

PyTypeObject* array_type = nullptr;

namespace {

using namespace nb::literals;

/// NumPy has the dtypes that the buffer protocol lacks only through the package ml_dtypes.
bool is_ml_dtype(std::string_view type_name, DType dtype) {
  constexpr std::string_view package = "ml_dtypes.";
  return type_name.starts_with(package) && type_name.substr(package.size()) == name(dtype);
}

bool is_in_use() {
  if (array_type == nullptr && imported_module("numpy")) load();
  return array_type != nullptr;
}

DType decode(PyArray_Descr* descriptor) {
  // NumPy's codes are the buffer protocol's, and it has two each for int64 and uint64.
  const int number = descriptor->type_num;
  const char code = number == NPY_LONGLONG ? 'l' : number == NPY_ULONGLONG ? 'L' : descriptor->type;
  for (const DType dtype : all_dtypes | std::views::reverse) {
    const char* const format = detail::facts(dtype).buffer_format;
    if (format ? number < NPY_NTYPES_LEGACY && *format == code
               : is_ml_dtype(descriptor->typeobj->tp_name, dtype))
      return dtype;
  }
  fail<TypeError>("NumPy's dtype {} is not supported",
                  text_of(reinterpret_cast<PyObject*>(descriptor)));
}

/// A new reference.
PyArray_Descr* encode(DType dtype) {
  static std::array<nb::handle, all_dtypes.size()> known;
  nb::handle& descriptor = known[static_cast<std::size_t>(dtype)];
  if (!descriptor) [[unlikely]] {
    if (detail::facts(dtype).buffer_format == nullptr && !imported_module("ml_dtypes")) {
      fail<TypeError>("NumPy has no {}; convert to float32, or import ml_dtypes", name(dtype));
    }
    const nb::str spelling(name(dtype).data(), name(dtype).size());
    descriptor = nb::module_::import_("numpy").attr("dtype")(spelling).release();
  }
  return reinterpret_cast<PyArray_Descr*>(descriptor.inc_ref().ptr());
}

}  // namespace

void load() {
  if (array_type != nullptr) return;
  nb::module_::import_("numpy");
  if (_import_array() < 0) throw nb::python_error();
  array_type = &PyArray_Type;
}

bool is_array(nb::handle object) {
  if (!is_in_use() || !PyArray_Check(object.ptr())) return false;
  if (PyArray_CheckExact(object.ptr()) ||
      object.type().is(imported_module("numpy").attr("memmap"))) {
    return true;
  }
  fail<TypeError>("a {} would lose its meaning here; pass numpy.asarray of it", class_name(object));
}

Tensor borrow(nb::handle object) {
  auto* const array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const DType dtype = decode(PyArray_DESCR(array));
  if (is_swapped(object)) return {};
  const Ints sizes = std::span(PyArray_DIMS(array), PyArray_NDIM(array));
  const int shift = std::countr_zero(static_cast<std::uint64_t>(itemsize(dtype)));
  std::array<std::int64_t, NPY_MAXDIMS> strides;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    const std::int64_t bytes = PyArray_STRIDES(array)[d];
    strides[d] = bytes >> shift;
    if (strides[d] << shift != bytes && sizes[d] > 1) return {};
  }
  return from_blob(PyArray_DATA(array), sizes, dtype,
                   {.strides = Ints(std::span(strides.data(), sizes.size())),
                    .read_only = !PyArray_ISWRITEABLE(array)});
}

bool is_swapped(nb::handle array) {
  return PyArray_ISBYTESWAPPED(reinterpret_cast<PyArrayObject*>(array.ptr()));
}

nb::object plain_copy(nb::handle array) {
  nb::object copy = array.attr("astype")(array.attr("dtype").attr("newbyteorder")("="));
  copy.attr("setflags")("write"_a = false);
  return copy;
}

nb::object array_over(const Tensor& tensor) {
  load();
  const detail::TensorImpl& impl = *detail::TensorImpl::of(tensor);
  const core::Signature signature = impl.signature;
  if (signature.device != Device{}) {
    fail<TypeError>("NumPy cannot use memory on {}; call cpu() first", name(signature.device));
  }
  std::array<npy_intp, max_rank> strides;
  for (std::size_t d = 0; d < signature.rank; ++d) {
    strides[d] = impl.strides()[d] * itemsize(signature.dtype);
  }
  return checked(PyArray_NewFromDescr(array_type, encode(signature.dtype), signature.rank,
                                      impl.dims(), strides.data(), impl.data,
                                      signature.read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
}

nb::object to_array(Tensor tensor) {
  tensor = for_export(std::move(tensor));
  nb::object array = array_over(tensor);
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()),
                            wrap(std::move(tensor)).release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

std::optional<DType> dtype_of(nb::handle object) {
  if (!is_in_use()) return {};
  const bool is_scalar_type =
      PyType_Check(object.ptr()) &&
      PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(object.ptr()), &PyGenericArrType_Type) != 0;
  if (!is_scalar_type && !PyArray_DescrCheck(object.ptr())) return {};
  const nb::object descriptor = imported_module("numpy").attr("dtype")(object);
  return decode(reinterpret_cast<PyArray_Descr*>(descriptor.ptr()));
}

nb::object plain_number(nb::handle object) {
  PyObject* const scalar = object.ptr();
  if (!is_in_use()) return {};
  if (PyArray_IsScalar(scalar, Bool)) return nb::bool_(PyObject_IsTrue(scalar) != 0);
  if (PyArray_IsScalar(scalar, Integer) && !PyArray_IsScalar(scalar, Timedelta)) {
    return checked(PyNumber_Index(scalar));
  }
  const auto is_its_type = [&](DType dtype) { return is_ml_dtype(class_name(object), dtype); };
  const bool is_float =
      PyArray_IsScalar(scalar, Floating) || std::ranges::any_of(all_dtypes, is_its_type);
  return is_float ? checked(PyNumber_Float(scalar)) : nb::object();
}

}  // namespace ridgeline::python::numpy
