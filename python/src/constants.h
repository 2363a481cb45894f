// Dtypes, devices and memory formats as Python objects. NumPy's and PyTorch's are read too.
#pragma once

#include <optional>

#include "bridge.h"

namespace ridgeline::python {

void bind_constants(nb::module_& module);

nb::handle dtype_object(DType dtype);
nb::object device_object(Device device);
nb::handle memory_format_object(MemoryFormat format);

// Each is absent for an object of another kind, and throws for one that we do not support.

std::optional<DType> dtype_of(nb::handle object);
/// A string will do.
std::optional<Device> device_of(nb::handle object);
std::optional<MemoryFormat> memory_format_of(nb::handle object);

}  // namespace ridgeline::python
