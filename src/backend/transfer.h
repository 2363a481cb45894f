// A statement that only copies a run of bytes from another device, and so needs no code.
#pragma once

#include "backend/backend.h"

namespace ridgeline::backend {

/// Null for any other statement. `device` is the one that the program runs on.
std::unique_ptr<LaunchPlan> plan_transfer(const ir::Program& program,
                                          const ir::Statement& statement, Device device);

}  // namespace ridgeline::backend
