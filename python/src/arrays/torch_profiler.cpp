#include "arrays/torch_profiler.h"

#include "arrays/module_variable.h"

namespace ridgeline::python::torch {

bool is_profiling() {
  static const ModuleVariable* is_enabled = nullptr;  // The GIL guards it.
  if (is_enabled == nullptr) [[unlikely]]
    is_enabled = new ModuleVariable("torch.autograd.profiler", "_is_profiler_enabled");
  return is_enabled->get().ptr() == Py_True;
}

ProfiledRange::ProfiledRange(nb::handle name)
    : event_(nb::module_::import_("torch._C._profiler").attr("_RecordFunctionFast")(name)) {
  event_.attr("__enter__")();
}

ProfiledRange::~ProfiledRange() {
  // An error here has nowhere to go, and must not replace one that is on its way out.
  const nb::error_scope pending;
  Py_XDECREF(PyObject_CallMethod(event_.ptr(), "__exit__", "OOO", Py_None, Py_None, Py_None));
}

}  // namespace ridgeline::python::torch
