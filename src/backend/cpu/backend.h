// The back end for the host's processor.
#pragma once

#include "backend/backend.h"

namespace ridgeline::cpu {

const backend::Backend& the_backend();

}  // namespace ridgeline::cpu
