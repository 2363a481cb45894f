// The parts that `module.cpp` assembles into `ridgeline._C`, and that offer C++ nothing else.
#pragma once

#include "types.h"

namespace ridgeline::python {

/// `ridgeline._C`, even while it loads.
nb::handle own_module();

// Python's syntax on a Tensor. The first two also give `module` what the tracer needs to follow it.
Slots arithmetic_slots(nb::module_& module);
Slots indexing_slots(nb::module_& module);
Slots conversion_slots();
/// Tensor's methods and properties that are no operators.
void bind_tensor_accessors();
/// A function in `module`, and a method of Tensor, for each name in the operator table.
void bind_operators(nb::module_& module);
/// Generator, and the factories, to which `_factories.py` gives their signatures.
void bind_factories(nb::module_& module);
/// The base of `ridgeline.fuse`'s results, which finds the trace that serves each call.
void bind_dispatcher(nb::module_& module);
/// The base of `ridgeline.jit`'s results.
void bind_jitted(nb::module_& module);
/// The contents of the pickles that `_pickle.py` writes and reads.
void bind_pickles(nb::module_& module);

}  // namespace ridgeline::python
