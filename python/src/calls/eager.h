// Calling an operator from Python.
#pragma once

#include "calls/matching.h"

namespace ridgeline::python {

/// Runs the operator. While this thread traces a function, the tracer gets the call instead.
nb::object call_operator(const OverloadSet& overloads, const CallArguments& given);

/// Adds a function to `module`, and a method to Tensor, for each name in the operator table.
void bind_operators(nb::module_& module);

}  // namespace ridgeline::python
