// PyTorch's tensors, without linking to PyTorch. It is never imported only to test an object's
// type.
#pragma once

#include "bridge.h"
#include "core/thread_host.h"
#include "ridgeline/cuda.h"

namespace ridgeline::python::torch {

/// Null until `is_tensor` has met one.
extern PyTypeObject* tensor_type;

/// Throws for a subclass, other than Parameter, since its meaning would be lost.
bool is_tensor(nb::handle object);

/// Throws if `tensor` requires grad, unless PyTorch itself would record nothing now.
void check_no_grad_is_lost(nb::handle tensor);

/// Whether it is a `torch.nn.Module`.
bool is_module(nb::handle object);

bool requires_grad(nb::handle tensor);

/// Call it only once `is_tensor` has met a tensor.
bool is_grad_enabled();

/// A tensor that keeps nothing alive.
Tensor borrow(nb::handle tensor);

/// Where PyTorch queues this thread's work on a GPU.
cuda::Stream current_stream(Device device);

/// What to keep so that `tensor`'s present memory stays, and its version can be counted.
nb::object owner_for(nb::handle tensor);

/// Tells autograd that the tensors' elements have changed.
void bump_versions(std::span<const nb::handle> tensors);

nb::object to_tensor(Tensor tensor);

/// PyTorch's own threads. Null if it has no OpenMP. Call it only once PyTorch is loaded.
const core::ThreadHost* threads();

}  // namespace ridgeline::python::torch
