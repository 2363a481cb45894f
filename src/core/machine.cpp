#include "core/machine.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/layout.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::core {
namespace {

namespace fs = std::filesystem;

/// The number that a file starts with; 0 if it is missing or says "max".
std::int64_t read_number(const fs::path& file) {
  std::int64_t value = 0;
  std::ifstream(file) >> value;
  return value;
}

void lower_to(std::int64_t& value, std::int64_t limit) {
  if (limit > 0) value = std::min(value, limit);
}

/// Applies the limits of this process's control group and its ancestors, version 2 and version 1.
void apply_cgroup_limits(std::int64_t& processors, std::int64_t& memory_bytes) {
  const fs::path root = "/sys/fs/cgroup";
  const auto apply_quota = [&](std::int64_t quota, std::int64_t period) {
    if (period > 0) lower_to(processors, ceil_div(quota, period));
  };
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    fs::path group = fs::path(line.substr(line.rfind(':') + 1)).relative_path();
    for (bool more = true; more; group = group.parent_path()) {
      more = !group.empty();
      std::int64_t quota = 0;
      std::int64_t period = 0;
      std::ifstream(root / group / "cpu.max") >> quota >> period;
      apply_quota(quota, period);
      apply_quota(read_number(root / "cpu" / group / "cpu.cfs_quota_us"),
                  read_number(root / "cpu" / group / "cpu.cfs_period_us"));
      lower_to(memory_bytes, read_number(root / group / "memory.max"));
      lower_to(memory_bytes, read_number(root / "memory" / group / "memory.limit_in_bytes"));
    }
  }
}

/// glibc reports a whole socket's L3 on AMD, and nothing on Arm, so this asks Linux.
void read_caches(Machine& result) {
  for (int index = 0;; ++index) {
    const fs::path cache = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}", index);
    std::string type;
    std::string mask;  // Of the processors that share it, such as "00ff,00000003".
    std::ifstream(cache / "type") >> type;
    std::ifstream(cache / "shared_cpu_map") >> mask;
    if (type.empty()) return;
    int sharers = 0;
    for (const char digit : mask)
      sharers += std::popcount(std::strtoul(std::string(1, digit).c_str(), nullptr, 16));
    const auto level = static_cast<int>(read_number(cache / "level"));
    const std::int64_t bytes = read_number(cache / "size") * 1024;
    result.caches.push_back({type, level, bytes, sharers});
    if (type == "Instruction" || bytes == 0) continue;
    if (level == 1) result.l1_bytes = bytes;
    if (level == 2) result.l2_bytes = bytes;
    if (level >= 2) result.last_level_bytes = bytes;
  }
}

Machine read_machine() {
  std::int64_t processors = sysconf(_SC_NPROCESSORS_ONLN);
  if (const std::optional<cpu_set_t> usable = usable_processors()) processors = CPU_COUNT(&*usable);

  std::int64_t memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  lower_to(memory_bytes, static_cast<std::int64_t>(address_space.rlim_cur));
  apply_cgroup_limits(processors, memory_bytes);

  // Common cache sizes stand where Linux publishes none.
  Machine result{static_cast<int>(processors), memory_bytes, 32 << 10, 512 << 10, 16 << 20};
  read_caches(result);
  return result;
}

}  // namespace

std::string_view environment(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? text : "";
}

const Machine& machine() {
  return detail::lazy([] { return read_machine(); });
}

}  // namespace ridgeline::core
