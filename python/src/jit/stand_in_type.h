// The type of a stand-in, which hands Python's syntax and NumPy's protocols to the array's session.
#pragma once

#include "errors.h"

namespace ridgeline::python::jit {

/// Readies `stand_in_type`, if that has not been done. Requires NumPy.
void load_stand_in_type();

/// Whether it is an array's method that a stand-in gave, bound or not.
bool is_stand_ins_method(nb::handle callable);

}  // namespace ridgeline::python::jit
