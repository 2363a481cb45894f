#include "gpu.h"

#include "calls/gil.h"
#include "core/gpu/context.h"

namespace ridgeline::python {

void bind_cuda(nb::module_& module) {
  module.def("device_count", cuda::device_count);
  module.def("is_available", is_available);
  module.def("synchronize", [](Device device) {
    const WithoutGil waiting;
    cuda::synchronize(device);
  });
  module.def("exchange_stream", [](Device device, std::uintptr_t stream) {
    cuda::check_usable(device);
    return reinterpret_cast<std::uintptr_t>(cuda::exchange_stream(device, to_stream(stream)));
  });
}

}  // namespace ridgeline::python
