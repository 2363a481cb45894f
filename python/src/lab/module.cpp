#include "bindings.h"

NB_MODULE(_lab, module) {
  using namespace ridgeline::python;
  // It registers the translation of our exceptions.
  nanobind::module_::import_("ridgeline._C");
  module.doc() = "The lab's C++ side. Use ridgeline.lab.";
  bind_arrays(module);
  bind_timing(module);
  bind_traffic(module);
  bind_results(module);
  bind_fuzzer(module);
  bind_program(module);
  bind_items(module);
}
