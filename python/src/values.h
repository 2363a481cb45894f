// Plain numbers and lists of sizes, to and from Python.
#pragma once

#include "errors.h"
#include "ridgeline/scalar.h"
#include "ridgeline/shape.h"

namespace ridgeline::python {

inline nb::object to_python(Scalar value) {
  if (value.kind() == Scalar::Kind::boolean) return nb::bool_(value.to_bool());
  return checked(value.is_floating_point() ? PyFloat_FromDouble(value.to_double())
                                           : PyLong_FromLongLong(value.to_int()));
}

inline nb::object to_python(Ints values) {
  nb::object tuple = checked(PyTuple_New(std::ssize(values)));
  for (Py_ssize_t i = 0; i < std::ssize(values); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, to_python(Scalar(values[i])).release().ptr());
  }
  return tuple;
}

}  // namespace ridgeline::python
