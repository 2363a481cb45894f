// The processors that our threads may run on.
#pragma once

#include <sched.h>

#include <optional>

namespace ridgeline::core {

/// The calling thread's affinity mask, unless OpenMP has bound the thread to one of its places:
/// then all those places. Absent if the system does not tell.
std::optional<cpu_set_t> usable_processors();

}  // namespace ridgeline::core
