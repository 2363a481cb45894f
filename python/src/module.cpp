// The module `ridgeline._C`. Its users are the package's own Python modules.

#include "arrays/arrays.h"
#include "constants.h"
#include "errors.h"
#include "ridgeline/threads.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;

constexpr Bridge own_bridge{family_of, share, to_python, dtype_of, dtype_object};

}  // namespace

NB_MODULE(_C, module) {
  // Dtypes and operators live as long as the process.
  nb::set_leak_warnings(false);
  register_errors();
  module.attr("bridge") = nb::capsule(&own_bridge);
  module.attr("__version__") = RIDGELINE_VERSION;
  bind_constants(module);
  bind_tensor(module, {});
  bind_tensor_accessors();
  module.def("from_dlpack", [](nb::handle object) { return wrap(share(object)); });
  module.def("get_num_threads", get_num_threads);
  module.def("set_num_threads", set_num_threads);
}

}  // namespace ridgeline::python
