// What this process may use of the machine.
#pragma once

#include <sched.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ridgeline::core {

/// One of a processor's caches, as Linux describes it.
struct Cache {
  std::string type;  ///< "Data", "Instruction" or "Unified"
  int level;
  std::int64_t bytes;
  int shared_by;  ///< processors
};

struct Machine {
  int processors = 1;             ///< within the affinity mask and the cgroup's quota
  std::int64_t memory_bytes = 0;  ///< within the cgroup's limit and the address-space limit
  std::int64_t l1_bytes = 0;      ///< data cache of one core
  std::int64_t l2_bytes = 0;
  std::int64_t last_level_bytes = 0;  ///< one instance of the outermost cache
  std::vector<Cache> caches{};        ///< of the first usable processor
  /// The bytes of each outermost cache that a usable processor has, from the largest down.
  std::vector<std::int64_t> last_level_caches{};

  /// What so many threads can keep in the outermost caches. The system may give each its own.
  std::int64_t last_level_bytes_for(int threads) const;
};

/// Read once.
const Machine& machine();

/// Sets the sizes of the caches that these processors use. `folder` is /sys/devices/system/cpu.
void read_caches(const std::filesystem::path& folder, const cpu_set_t& processors, Machine& result);

/// The calling thread's affinity mask, unless OpenMP has bound the thread to one of its places:
/// then all those places. Absent if the system does not tell.
std::optional<cpu_set_t> usable_processors();

/// An environment variable, which is empty if it is not set.
std::string_view environment(const char* name);

}  // namespace ridgeline::core
