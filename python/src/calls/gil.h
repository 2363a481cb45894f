// Letting other Python threads run.
#pragma once

#include <Python.h>
#include <unistd.h>

namespace ridgeline::python {

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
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
};

}  // namespace ridgeline::python
