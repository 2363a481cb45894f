// Hearing of the calls, lines and loops of chosen Python code, which otherwise runs as it is.
//
// The events come from `sys.monitoring`. Python 3.11 lacks that, and has a trace function instead.
#pragma once

#include <vector>

#include "errors.h"

namespace ridgeline::python::jit {

/// Gets this thread's events while it is the newest one on the thread. What a handler throws is
/// raised in the watched code. It must be on the heap, since greenlets swap the stack out.
class Listener {
 public:
  /// False if other tools have taken what we need, as a debugger does on Python 3.11, and on a
  /// Python that scripts/test-pythons.sh does not cover.
  static bool is_possible();

  Listener();
  Listener(const Listener&) = delete;
  virtual ~Listener();

  /// The newest one on this thread, or null.
  static Listener* current();

  /// `first` is the first argument, or the receiver of a method. It is null if there is none.
  virtual void before_call(nb::handle callable, nb::handle first) = 0;
  virtual void before_line() = 0;
  /// A loop is about to jump back.
  virtual void before_repeat() = 0;
  /// Python 3.11 also runs other code more slowly, and reports each line of that.
  virtual void note_slowed_line() = 0;

  void watch(nb::handle code);
  bool watches(PyObject* code) const;
  /// No more events come, and the code runs at its usual speed again.
  void stop_watching();

  /// While one lives, this thread has no listener, and its code runs at the usual speed.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    ~Pause();

   private:
    Listener* paused_;
  };

 private:
  std::vector<nb::object> codes_;
  Listener* outer_;
};

}  // namespace ridgeline::python::jit
