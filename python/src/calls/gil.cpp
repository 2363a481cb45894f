#include "calls/gil.h"

#include <nanobind/nanobind.h>

#include "runtime/dispatch.h"

namespace ridgeline::python {

void run_signal_handlers() {
  // Only the main thread runs handlers, so the others need not compete for the GIL.
  if (gettid() != getpid()) return;
  const nanobind::gil_scoped_acquire gil;
  const runtime::NestedCalls handlers_may_call_us;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace ridgeline::python
