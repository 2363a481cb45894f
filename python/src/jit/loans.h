// A call's array arguments, which the function gets as views that can be stand-ins.
//
// The caller's own arrays are never disguised, since other threads may be using them.
#pragma once

#include "jit/call.h"

namespace ridgeline::python::jit {

class Loans {
 public:
  /// Makes no views if arguments overlap other than as views of one array.
  explicit Loans(std::span<PyObject* const> arguments);

  bool empty() const { return loans_.empty(); }
  /// What the function gets for an argument.
  PyObject* view_for(PyObject* argument) const;

  /// The references that were made to an argument's root before the call, if `array` is one.
  std::optional<Py_ssize_t> outside_references(PyObject* array) const;
  /// The views, to each of which this holds one reference.
  Few<PyObject*> views() const;

  /// Call once the views are revealed. Passes on what the function did to their shapes and flags,
  /// and puts the arguments in their place in `result`, and in the containers and objects among
  /// `holders`.
  nb::object give_back(nb::object result, std::span<PyObject* const> holders) const;

 private:
  struct Loan {
    PyObject* argument;
    nb::object view;
    Py_ssize_t outside_references;
    // The view's, at first.
    int flags = 0;
    Few<npy_intp, 8> layout{};
  };

  PyObject* argument_for(PyObject* view) const;
  void replace_views_in(PyObject* holder, int depth) const;

  Few<Loan> loans_;
};

}  // namespace ridgeline::python::jit
