// Which plain arrays nothing but the running functions' variables refer to.
#pragma once

#include "jit/frames.h"
#include "jit/memory.h"

namespace ridgeline::python::jit {

/// The references to plain arrays that variables explain, directly or through a container that
/// nothing else refers to. An array is private if they are as many as its reference count.
class References {
 public:
  struct Count {
    PyObject* object;
    Py_ssize_t count;
  };

  explicit References(const Variables& variables);

  void add(PyObject* object, Py_ssize_t count);
  /// Adds the reference that each view holds to its root.
  void add_roots();

  const Few<Count, 8>& counts() const { return counts_; }
  /// The views of `root`, if they are all private.
  std::optional<Few<PyObject*>> private_views_of(PyObject* root) const;

 private:
  Few<Count, 8> counts_;
};

}  // namespace ridgeline::python::jit
