// Errors on their way between C++ and Python's C interface.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "core/fail.h"

namespace ridgeline::python {

namespace nb = nanobind;

/// Makes nanobind raise our exceptions as Python's of the same names.
void register_errors();

/// Sets Python's error from the exception that is being handled.
void set_python_error();

/// Runs the body of a function that Python calls directly. An exception becomes null, or -1.
template <class Body>
[[gnu::always_inline]] inline auto guarded(const Body& body) {
  using Result = decltype(body());
  try {
    return body();
  } catch (const std::exception&) {
    set_python_error();
    if constexpr (std::is_pointer_v<Result>) {
      return Result{nullptr};
    } else {
      return Result{-1};
    }
  }
}

/// Owns the result of a call of Python's C interface, or throws the error that it set.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) [[unlikely]]
    throw nb::python_error();
  return nb::steal(result);
}

/// Valid while `text`, a str, lives.
inline std::string_view utf8(nb::handle text) {
  Py_ssize_t size = 0;
  const char* const data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data == nullptr) throw nb::python_error();
  return {data, static_cast<std::size_t>(size)};
}

/// What Python's `str` gives.
inline std::string text_of(nb::handle object) { return std::string(utf8(nb::str(object))); }

inline std::string_view class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

}  // namespace ridgeline::python
