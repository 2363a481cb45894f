// Counting bytes, and their roof.
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "ridgeline/lab/roofline.h"

namespace ridgeline::python {

using namespace nb::literals;
using lab::Traffic;

void bind_traffic(nb::module_& module) {
  nb::class_<Traffic>(module, "Traffic")
      .def(nb::init<std::int64_t, std::int64_t, std::int64_t>(), "bytes_read"_a, "bytes_written"_a,
           "bytes_updated"_a = 0)
      .def_ro("bytes_read", &Traffic::bytes_read)
      .def_ro("bytes_written", &Traffic::bytes_written)
      .def_ro("bytes_updated", &Traffic::bytes_updated);
  module.def(
      "count_traffic",
      [](const std::vector<Tensor>& read, const std::vector<Tensor>& written) {
        return lab::count_traffic(read, written);
      },
      "read"_a, "written"_a);
  module.def(
      "measure_roof",
      [](Traffic traffic, int threads) { return lab::measure_roof(traffic, threads); }, "traffic"_a,
      "threads"_a);
}

}  // namespace ridgeline::python
