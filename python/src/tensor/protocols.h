// Python's syntax on a Tensor: arithmetic, comparisons, conversions, indexing and iteration.
#pragma once

#include "types.h"

namespace ridgeline::python {

/// Also gives `module` the operator behind each special method, for the tracer.
Slots arithmetic_slots(nb::module_& module);

Slots conversion_slots();

/// Also gives `module` the items of an index, for the tracer.
Slots indexing_slots(nb::module_& module);

}  // namespace ridgeline::python
