// Helpers for the types that are made with Python's C interface rather than nanobind's.
#pragma once

#include <utility>
#include <vector>

#include "errors.h"

namespace ridgeline::python {

using Slots = std::vector<PyType_Slot>;

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

/// `extras` are nanobind's: argument names and a docstring.
template <class Function, class... Extras>
void add_method(nb::handle type, const char* name, Function function, const Extras&... extras) {
  nb::cpp_function_def(std::move(function), nb::scope(type), nb::name(name), nb::is_method(),
                       extras...);
}

template <nb::object (*Getter)(nb::handle self)>
void add_property(nb::handle type, const char* name, const char* doc = nullptr) {
  const auto get = [](PyObject* self, void* /*unused*/) {
    return guarded([&] { return Getter(self).release().ptr(); });
  };
  static PyGetSetDef definition{name, get, nullptr, doc, nullptr};
  // Not setattr, for which `__name__` would be the type's own name.
  auto* const object = reinterpret_cast<PyTypeObject*>(type.ptr());
  nb::handle(object->tp_dict)[name] = checked(PyDescr_NewGetSet(object, &definition));
  PyType_Modified(object);
}

}  // namespace ridgeline::python
