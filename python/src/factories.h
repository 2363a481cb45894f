// Making tensors, and the generators that random ones draw from.
#pragma once

#include "errors.h"

namespace ridgeline::python {

/// python/ridgeline/_factories.py gives these their signatures.
void bind_factories(nb::module_& module);

}  // namespace ridgeline::python
