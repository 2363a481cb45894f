// What `ridgeline._jit.support` tells the compiled half of `jit` about NumPy and about Python code.
#pragma once

#include <unordered_set>

#include "errors.h"

namespace ridgeline::python::jit {

/// The handles live as long as the process. `support.py` describes each.
struct Support {
  nb::handle translation;
  nb::handle describe;
  nb::handle raises_for_floats;
  nb::handle error_state;
  std::unordered_set<PyObject*> harmless;
  std::unordered_set<PyObject*> harmless_types;
  std::unordered_set<PyObject*> conversions;
  std::unordered_set<PyObject*> layout_functions;
  std::unordered_set<PyObject*> reading_functions;
};

/// Requires `load_support`.
const Support& support();
void load_support();

}  // namespace ridgeline::python::jit
