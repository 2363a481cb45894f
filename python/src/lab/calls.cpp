#include "calls.h"

#include <nanobind/stl/string.h>

#include "lab/running/interrupt.h"
#include "ridgeline/error.h"

namespace ridgeline::python {

namespace nb = nanobind;

void fail_with(const nb::python_error& error) {
  if (!error.matches(PyExc_Exception) && !error.matches(PyExc_SystemExit)) {
    throw Abort{std::current_exception()};
  }
  const nb::object describe = nb::module_::import_("ridgeline.lab._declared").attr("describe");
  throw RuntimeError(nb::cast<std::string>(describe(error.value())));
}

PythonClock::PythonClock(nb::object synchronize, bool in_command)
    : synchronize_(std::move(synchronize)), in_command_(in_command) {}

PythonClock::~PythonClock() { resume_collector(); }

void PythonClock::start() {
  if (in_command_) lab::throw_if_interrupted();
  for_case([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  synchronize();
  PyGC_Disable();
  lab::wall_clock().start();
}

double PythonClock::stop() {
  synchronize();
  const double seconds = lab::wall_clock().stop();
  resume_collector();
  return seconds;
}

void PythonClock::synchronize() const {
  if (!synchronize_.is_none()) for_case([this] { synchronize_(); });
}

void PythonClock::resume_collector() const {
  if (collects_) PyGC_Enable();
}

}  // namespace ridgeline::python
