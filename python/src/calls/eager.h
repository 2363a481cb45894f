// Calling an operator from Python.
#pragma once

#include "calls/matching.h"

namespace ridgeline::python {

/// Runs the operator. While this thread traces a function, the tracer gets the call instead.
nb::object call_operator(const OverloadSet& overloads, const CallArguments& given);

}  // namespace ridgeline::python
