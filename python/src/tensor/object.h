// The type `ridgeline.Tensor`. It is made with Python's C interface, since making and dropping one
// is much of the cost of a small call.
#pragma once

#include "arrays/torch_storage.h"
#include "bridge.h"
#include "types.h"

namespace ridgeline::python {

struct TensorObject {
  PyObject base;
  Tensor tensor;
  PyObject* weak_references;
  /// For foreign memory, what `follow_storage` last returned, or null.
  const torch::StorageState* storage_state;
};

/// It has no subclasses.
extern PyTypeObject* tensor_type;

inline bool is_tensor(nb::handle object) { return Py_TYPE(object.ptr()) == tensor_type; }

/// Requires `is_tensor`.
inline Tensor& unwrap(nb::handle object) {
  return reinterpret_cast<TensorObject*>(object.ptr())->tensor;
}

nb::object wrap(Tensor tensor);

/// Makes the type, with these slots besides those of its lifetime and its buffer.
void bind_tensor(nb::module_& module, std::initializer_list<Slots> protocols);

}  // namespace ridgeline::python
