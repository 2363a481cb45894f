#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"

namespace ridgeline::backend {

const Backend& for_device(Device device) {
  return device.type == DeviceType::cpu ? cpu::the_backend() : cuda::the_backend();
}

}  // namespace ridgeline::backend
