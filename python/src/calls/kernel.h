// The type `ridgeline.Kernel`, and `compile`.
#pragma once

#include "calls/matching.h"
#include "ridgeline/kernel.h"

namespace ridgeline::python {

void bind_kernel(nb::module_& module);

nb::object wrap(Kernel kernel);

/// Throws TypeError for another object.
const Kernel& kernel_of(nb::handle object);

/// Null for None. Throws TypeError for anything else but a Generator.
Generator* optional_generator(nb::handle object);

}  // namespace ridgeline::python
