// The float32 functions that models spend their time in, as straight-line vector code. They have
// the same bits at any width and on any processor. docs/accuracy.md has their errors.
#pragma once

#include <optional>

#include "codegen/lanes.h"
#include "ir/primitives.h"

namespace ridgeline::codegen {

/// `logarithm` where x is positive and finite, and otherwise what log(x) is.
Lanes with_ends_of_log(Lanes logarithm, Lanes x);

/// The name in C's library of a primitive that is defined by it, without the "f" of float32.
std::optional<std::string_view> libm_name(ir::Primitive function);

/// Calls the C function `name` on each lane.
Lanes call_by_lane(const std::string& name, std::span<const Lanes> inputs);

/// Absent for the functions and dtypes that are left to the back end's library.
std::optional<Lanes> inlined_function(ir::Primitive function, Lanes x);

}  // namespace ridgeline::codegen
