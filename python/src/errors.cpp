#include "errors.h"

#include <cstring>

namespace ridgeline::python {
namespace {

void set_error(PyObject* type, const char* message) {
  // A message may quote text that was cut in the middle of a character.
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(message, std::strlen(message), "replace"));
  if (text) PyErr_SetObject(type, text.ptr());
}

PyObject* python_type(const Error& error) {
  if (dynamic_cast<const ValueError*>(&error) != nullptr) return PyExc_ValueError;
  if (dynamic_cast<const TypeError*>(&error) != nullptr) return PyExc_TypeError;
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return PyExc_IndexError;
  if (dynamic_cast<const MemoryError*>(&error) != nullptr) return PyExc_MemoryError;
  return PyExc_RuntimeError;
}

}  // namespace

void register_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*unused*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      set_error(python_type(error), error.what());
    }
  });
}

void set_python_error() {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_error(python_type(error), error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

}  // namespace ridgeline::python
