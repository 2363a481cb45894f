// What a run's notes say of where it came from.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

// Any other note that two runs share is taken for the version of a library.

inline constexpr const char* command_note = "Command";
inline constexpr const char* commit_note = "Commit";
/// Equal in the shards of one sweep, and in no others.
inline constexpr const char* sweep_note = "Sweep";
inline constexpr const char* caches_note = "Last-level caches";

/// Empty if there is none.
std::string_view note_of(const Results& results, std::string_view name);

/// Notes the commit of the Git checkout that holds `program`, or else of the working folder's. It
/// notes nothing if there is neither, or no Git.
void note_commit(Results& results, const std::filesystem::path& program);

/// What both runs know and disagree on, such as "numpy: 2.3.0 vs 2.4.1". It may be empty.
std::string version_differences(const Results& a, const Results& b);

/// The same for machines, such as "Processors: 2 vs 8".
std::string machine_differences(const MachineDescription& a, const MachineDescription& b);

}  // namespace ridgeline::lab
