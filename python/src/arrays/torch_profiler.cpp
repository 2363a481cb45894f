#include "arrays/torch_profiler.h"

#include "arrays/module_variable.h"
#include "arrays/owner.h"

namespace ridgeline::python::torch {

bool may_be_profiling = false;

namespace {

constexpr const char* profiler_module = "torch.autograd.profiler";

// The GIL guards these.
const ModuleVariable* is_enabled = nullptr;
bool hears_of_changes = false;

/// Has each change to the dict set `may_be_profiling`. False if Python cannot do that.
bool watch([[maybe_unused]] nb::handle dict) {
#if PY_VERSION_HEX >= 0x030C0000
  const int watcher = PyDict_AddWatcher([](PyDict_WatchEvent, PyObject*, PyObject*, PyObject*) {
    may_be_profiling = true;
    return 0;
  });
  if (watcher >= 0 && PyDict_Watch(watcher, dict.ptr()) == 0) return true;
  PyErr_Clear();
#endif
  return false;
}

}  // namespace

void follow_profiler() {
  if (is_enabled != nullptr || !imported_module(profiler_module)) return;
  is_enabled = new ModuleVariable(profiler_module, "_is_profiler_enabled");
  hears_of_changes = watch(nb::getattr(imported_module(profiler_module), "__dict__"));
  may_be_profiling = true;
}

bool ask_if_profiling() {
  const bool is_on = is_enabled->get().ptr() == Py_True;
  may_be_profiling = is_on || !hears_of_changes;
  return is_on;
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
