// DLPack 1.x, both ways. nanobind has the description of a tensor; the structures around it are
// here.
#pragma once

#include <nanobind/ndarray.h>

#include "bridge.h"

namespace ridgeline::python::dlpack {

using Description = nb::dlpack::dltensor;

struct Version {
  std::uint32_t major = 1;
  std::uint32_t minor = 0;
};

/// DLManagedTensorVersioned.
struct Managed {
  Version version;
  void* context = nullptr;
  void (*deleter)(Managed*) = nullptr;
  std::uint64_t flags = 0;
  Description tensor;
};

/// DLPackExchangeAPI, by which a library converts its tensors without a call through Python. Its
/// functions return nonzero with Python's error set.
struct Exchange {
  Version version;
  const Exchange* previous;
  void* allocate;
  int (*managed_from_object)(void* object, Managed** result);
  int (*managed_to_object)(Managed* managed, void** result);
  int (*describe_object)(void* object, Description* result);
  int (*current_stream)(std::int32_t device_type, std::int32_t index, void** result);
};

/// A tensor over the described memory that keeps nothing alive.
Tensor borrow(const Description& description, bool read_only = false);

/// Takes a capsule, or anything with `__dlpack__`. If `ordered`, the producer of a tensor on a GPU
/// is asked to make our current stream wait for it.
Tensor consume(nb::handle object, bool ordered = true);

/// The caller owns the result.
Managed* manage(Tensor tensor, bool is_copy = false);

/// What `__dlpack__` returns.
nb::object to_capsule(Tensor tensor, bool versioned, bool is_copy);

nb::dlpack::device describe(Device device);

}  // namespace ridgeline::python::dlpack
