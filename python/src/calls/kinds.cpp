#include "calls/kinds.h"

#include "constants.h"
#include "errors.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

Kinds builtin_number_kind(PyObject* object) {
  if (PyBool_Check(object)) return kinds::boolean;
  if (PyLong_Check(object)) return kinds::integer;
  return PyFloat_Check(object) ? kinds::floating : 0;
}

bool is_sequence(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}

std::int64_t read_integer(PyObject* object, Overflow overflow) {
  int excess = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object, &excess);
  if (excess == 0) [[likely]]
    return value;
  if (overflow == Overflow::wraps) {
    const std::uint64_t bits = PyLong_AsUnsignedLongLong(object);
    if (PyErr_Occurred() == nullptr) return static_cast<std::int64_t>(bits);
    PyErr_Clear();
  }
  fail<ValueError>("the int {:.40} does not fit in 64 bits", text_of(object));
}

}  // namespace

Kinds kinds_of_uncommon(nb::handle object) {
  if (object.is_none()) return kinds::none;
  if (is_sequence(object)) return kinds::list;
  if (const Kinds kind = builtin_number_kind(object.ptr())) return kind;
  if (PyUnicode_Check(object.ptr())) return kinds::text | kinds::device;
  if (dtype_of(object)) return kinds::dtype;
  if (family_of(object)) return kinds::tensor;
  if (memory_format_of(object)) return kinds::memory_format;
  if (device_of(object)) return kinds::device;
  if (const nb::object number = numpy::plain_number(object)) {
    return builtin_number_kind(number.ptr());
  }
  return nb::isinstance<Traced>(object) ? nb::inst_ptr<Traced>(object)->kind : 0;
}

Scalar number_of(nb::handle object, Overflow overflow) {
  switch (builtin_number_kind(object.ptr())) {
    case kinds::boolean:
      return object.ptr() == Py_True;
    case kinds::integer:
      return read_integer(object.ptr(), overflow);
    case kinds::floating:
      return PyFloat_AS_DOUBLE(object.ptr());
    default:
      if (const nb::object number = numpy::plain_number(object)) return number_of(number, overflow);
      fail<TypeError>("needs a number, but was given {}", class_name(object));
  }
}

std::int64_t integer_of(nb::handle object, Overflow overflow) {
  if (kinds_of(object) != kinds::integer) {
    fail<TypeError>("needs an int, but was given {}", class_name(object));
  }
  return number_of(object, overflow).to_int();
}

[[gnu::flatten]] Dims ints_of(nb::handle object) {
  if (!is_sequence(object)) {
    fail<TypeError>("needs a tuple of ints, but was given {}", class_name(object));
  }
  Dims values;
  for (const nb::handle item : items_of(object)) values.emplace_back(integer_of(item));
  return values;
}

nb::tuple items_of(nb::handle sequence) {
  return nb::steal<nb::tuple>(checked(PySequence_Tuple(sequence.ptr())).release());
}

}  // namespace ridgeline::python
