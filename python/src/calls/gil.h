// Letting other Python threads, and Python's signal handlers, run during a long call.
#pragma once

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/interrupts.h"
#include "runtime/dispatch.h"

namespace ridgeline::python {

/// Takes the GIL to run the handlers of any signals that have come. Throws what a handler raises,
/// such as KeyboardInterrupt.
inline void run_signal_handlers() {
  // Only the main thread runs handlers, so the others need not compete for the GIL.
  if (syscall(SYS_gettid) != getpid()) return;
  const nanobind::gil_scoped_acquire gil;
  const runtime::NestedCalls handlers_may_call_us;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

/// Long work in its scope calls `poll` now and then, unless that is null.
class WithoutGil {
 public:
  WithoutGil() : WithoutGil(run_signal_handlers) {}
  explicit WithoutGil(void (*poll)()) : state_(PyEval_SaveThread()), polling_(poll) {}
  WithoutGil(const WithoutGil&) = delete;

  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python before 3.14 ends a daemon thread by unwinding it, which would abort the
      // process here. Later versions leave the thread waiting, and so do we.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_;
  core::InterruptPolling polling_;
};

}  // namespace ridgeline::python
