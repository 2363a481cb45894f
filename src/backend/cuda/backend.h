// The back end for NVIDIA's GPUs.
#pragma once

#include "backend/backend.h"

namespace ridgeline::cuda {

const backend::Backend& the_backend();

}  // namespace ridgeline::cuda
