#include "errors.h"

#include <cstring>

namespace ridgeline::python {
void set_python_error() {
  const auto set = [](PyObject* type, const std::exception& error) {
    // A message may quote text that was cut in the middle of a character.
    const nb::object text =
        nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "replace"));
    if (text) PyErr_SetObject(type, text.ptr());
  };
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const ValueError& error) {
    set(PyExc_ValueError, error);
  } catch (const TypeError& error) {
    set(PyExc_TypeError, error);
  } catch (const IndexError& error) {
    set(PyExc_IndexError, error);
  } catch (const MemoryError& error) {
    set(PyExc_MemoryError, error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set(PyExc_RuntimeError, error);
  }
}

void register_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*unused*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      set_python_error();
    }
  });
}

}  // namespace ridgeline::python
