// The graph that `ridgeline.fuse` builds. The placeholders that a function sees are in Python.
#pragma once

#include "calls/matching.h"

namespace ridgeline::python {

/// A tensor or a number of a graph that is being built, as the example arguments make it.
struct Traced {
  std::uint64_t trace;
  ir::ValueId id;
  Kinds kind;
  DType dtype = DType::float32;
  std::int64_t rank = 0;
  std::int64_t numel = 0;
  Device device{};
  std::int32_t buffer = -1;  ///< the same for a tensor and its views
  bool is_constant = false;  ///< whether that buffer is the copy of a real array
  Scalar value{};            ///< of a number
};

Kinds input_kind_of_uncommon(nb::handle object);

/// The kind of an array or a number that a kernel takes as an input, and otherwise nothing. Guards
/// fix the value of a bool, an int beyond 64 bits, and an enum's member or other subclass.
inline Kinds input_kind(nb::handle object) {
  if (known_family(object)) [[likely]]
    return kinds::tensor;
  return PyFloat_CheckExact(object.ptr()) ? kinds::floating : input_kind_of_uncommon(object);
}

/// How many threads are tracing. The GIL guards it.
extern int tracing_threads;

/// This thread's tracer, or null.
nb::handle current_tracer();

inline bool is_tracing() { return tracing_threads != 0 && current_tracer(); }

/// Adds an input to a `_C.Trace`, and gives its Traced. No element of `example` is read.
nb::object add_input(nb::handle trace, const Argument& example);

/// Hands a call of an operator to this thread's tracer.
nb::object intercept(const OverloadSet& overloads, const CallArguments& given);

void bind_trace(nb::module_& module);

}  // namespace ridgeline::python
