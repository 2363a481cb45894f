// Calling Python from the lab.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "ridgeline/lab/clock.h"

namespace ridgeline::python {

/// Carries a Python exception that must end the run, such as KeyboardInterrupt, past the lab. It is
/// no std::exception, which would only fail a case.
struct Abort {
  std::exception_ptr error;
};

/// While `error` is being handled, throws a RuntimeError of one line for it, or an Abort.
[[noreturn]] void fail_with(const nanobind::python_error& error);

/// Runs Python code on behalf of a case.
template <class Body>
auto for_case(const Body& body) {
  try {
    return body();
  } catch (const nanobind::python_error& error) {
    fail_with(error);
  }
}

/// The way back into Python, for code that may throw Abort.
template <class Body>
auto from_python(const Body& body) {
  try {
    return body();
  } catch (const Abort& abort) {
    std::rethrow_exception(abort.error);
  }
}

/// A function with its arguments, at the least cost that Python allows for a call.
class BoundCall {
 public:
  /// From the tuple (function, arguments).
  explicit BoundCall(const nanobind::object& pair) : function_(pair[0]), arguments_(pair[1]) {}

  nanobind::object operator()() const {
    return for_case([this] {
      PyObject* result = PyObject_Call(function_.ptr(), arguments_.ptr(), nullptr);
      if (result == nullptr) throw nanobind::python_error();
      return nanobind::steal(result);
    });
  }

 private:
  nanobind::object function_;
  nanobind::tuple arguments_;
};

/// The wall clock, which like `timeit` holds back the garbage collector. It stops a run that has
/// been interrupted.
class PythonClock final : public lab::Clock {
 public:
  /// `synchronize` waits for an accelerator, or is None. `in_command` says that the lab's command
  /// line has taken over the signals from Python.
  PythonClock(nanobind::object synchronize, bool in_command);
  ~PythonClock() override;

  void start() override;
  double stop() override;

 private:
  void synchronize() const;
  void resume_collector() const;

  nanobind::object synchronize_;
  bool in_command_;
  bool collects_ = PyGC_IsEnabled() != 0;
};

}  // namespace ridgeline::python
