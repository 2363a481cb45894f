// Tensors and kernels as plain Python values. python/ridgeline/_pickle.py adds the version.
#pragma once

#include "errors.h"

namespace ridgeline::python {

void bind_pickles(nb::module_& module);

}  // namespace ridgeline::python
