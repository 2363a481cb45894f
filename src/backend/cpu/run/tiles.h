// Running the tiles of a launch on one thread.
//
// Exported libraries carry this folder, so it does not allocate, lock or throw.
#pragma once

#include "backend/backend.h"
#include "backend/cpu/run/records.h"

namespace ridgeline::cpu {

using Function = backend::DirectCall::Function;

/// A record of launches, and the code that it refers to.
struct Launches {
  core::Record record;
  const Function* functions;
};

/// What one call gives a launch, as in `backend::LaunchArguments`.
struct Operands {
  const std::uintptr_t* addresses;
  std::uint64_t* words;
};

/// The launch itself, or its shortcut.
inline const record::Launch& choose(core::Record record, const record::Launch& launch,
                                    const Operands& operands) {
  const bool takes_shortcut =
      !launch.shortcut.empty() && operands.addresses[0] % cache_line_bytes == 0;
  return takes_shortcut ? record[launch.shortcut].front() : launch;
}

/// Runs tiles [begin, end) of a launch that `choose` gave. `scratch` starts on a cache line, has
/// the launch's `scratch_bytes`, and is this thread's alone.
void run_tiles(const Launches& launches, const record::Launch& launch, const Operands& operands,
               std::uintptr_t scratch, std::int64_t begin, std::int64_t end);

}  // namespace ridgeline::cpu
