// The parts of ridgeline._lab, on which the package ridgeline.lab rests.
#pragma once

#include "bridge.h"

namespace ridgeline::python {

void bind_arrays(nb::module_& module);
void bind_fuzzer(nb::module_& module);
void bind_items(nb::module_& module);
void bind_program(nb::module_& module);
void bind_results(nb::module_& module);
void bind_timing(nb::module_& module);
void bind_traffic(nb::module_& module);

}  // namespace ridgeline::python
