// The interpreter's running frames, and the references that their variables hold.
//
// No public interface says who holds a reference, and `f_locals` would add references of its own.
// So this file and events.cpp, and no others, read CPython's internal frames.
#pragma once

#include <Python.h>

#include <boost/container/small_vector.hpp>

struct _PyInterpreterFrame;

namespace ridgeline::python::jit {

struct Variable {
  PyObject* value;
  /// Whether it adds one to the value's reference count, and no other function shares it.
  bool is_counted;
};
using Variables = boost::container::small_vector<Variable, 32>;

/// Valid while the frame runs.
class Frame {
 public:
  /// The innermost frame of this thread, if it has one.
  static Frame current();

  explicit operator bool() const { return frame_ != nullptr; }
  bool operator==(const Frame&) const = default;

  PyObject* code() const;
  Frame caller() const;
  /// Whether compiled code runs between this frame and its caller.
  bool is_called_from_c() const;
  /// Appends those that have a value.
  void add_variables(Variables& variables) const;

 private:
  explicit Frame(_PyInterpreterFrame* frame);

  _PyInterpreterFrame* frame_;
};

}  // namespace ridgeline::python::jit
