// Tensors over memory that a Python object owns.
#pragma once

#include "arrays/torch_storage.h"
#include "bridge.h"
#include "core/tensor_impl.h"
#include "ridgeline/factories.h"

namespace ridgeline::python {

/// The same layout over `data`. Like one from `from_blob`, it keeps nothing alive until
/// `set_owner`.
Tensor borrow_like(const Tensor& tensor, void* data);

/// Whether a borrowed tensor has gained a copy or a view, which may outlive the call.
inline bool is_shared(const Tensor& borrowed) {
  return detail::TensorImpl::of(borrowed)->references.load(std::memory_order_relaxed) > 1;
}

/// Keeps `owner`, an array of `family`, until the last view of `borrowed` is gone.
void set_owner(const Tensor& borrowed, nb::object owner, Family family);

/// The PyTorch tensor whose memory this is, if any.
nb::handle torch_owner(const Tensor& tensor);

/// PyTorch frees a storage's memory when `resize_` or `share_memory_` gives it other memory. If
/// that has happened under `tensor`, this points it at the same elements in their new place. Throws
/// RuntimeError if the storage no longer has them. The result lives as long as the tensor.
const torch::StorageState& follow_storage(Tensor& tensor);

/// The tensor for another library, which cannot follow a storage. Its memory stays where it is.
Tensor for_export(Tensor tensor);

/// Runs `release` with the GIL, from any thread. Once Python has ended there is nothing to release.
template <class Release>
void release_with_gil(const Release& release) {
  if (Py_IsInitialized() == 0) return;
  const nb::gil_scoped_acquire gil;
  release();
}

/// A module that the program has already imported, or null. Imports nothing.
nb::handle imported_module(const char* name);

}  // namespace ridgeline::python
