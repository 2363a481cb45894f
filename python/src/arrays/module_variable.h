// A variable of one of PyTorch's modules, which each call reads with one lookup in a dict.
#pragma once

#include "bridge.h"
#include "errors.h"

namespace ridgeline::python::torch {

class ModuleVariable {
 public:
  ModuleVariable(const char* module, const char* name)
      : variables_(nb::getattr(nb::module_::import_(module), "__dict__").release()),
        name_(PyUnicode_InternFromString(name)) {
    if (!get()) fail<RuntimeError>("this version of PyTorch has no {}.{}", module, name);
  }

  nb::handle get() const { return PyDict_GetItemWithError(variables_.ptr(), name_.ptr()); }

 private:
  nb::handle variables_;
  nb::handle name_;
};

}  // namespace ridgeline::python::torch
