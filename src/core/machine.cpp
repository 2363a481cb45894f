#include "core/machine.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>
#include <numeric>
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

/// A cache, and the mask of the processors that share it, such as "00ff,00000003".
using SharedCache = std::pair<Cache, std::string>;

/// glibc reports a whole socket's L3 on AMD, and nothing on Arm, so this asks Linux.
std::vector<SharedCache> caches_of(const fs::path& folder, int processor) {
  std::vector<SharedCache> caches;
  for (int index = 0;; ++index) {
    const fs::path cache = folder / fmt::format("cpu{}/cache/index{}", processor, index);
    std::string type;
    std::string mask;
    std::ifstream(cache / "type") >> type;
    std::ifstream(cache / "shared_cpu_map") >> mask;
    if (type.empty()) return caches;
    int sharers = 0;
    for (const char digit : mask)
      sharers += std::popcount(std::strtoul(std::string(1, digit).c_str(), nullptr, 16));
    const auto level = static_cast<int>(read_number(cache / "level"));
    caches.emplace_back(Cache{type, level, read_number(cache / "size") * 1024, sharers}, mask);
  }
}

bool holds_data(const Cache& cache) { return cache.type != "Instruction" && cache.bytes > 0; }

/// The last digit of a mask stands for processors 0 to 3.
void remove_processors(std::string mask, cpu_set_t& processors) {
  std::erase(mask, ',');
  for (std::size_t bit = 0; bit < 4 * mask.size(); ++bit) {
    const std::string digit(1, mask[mask.size() - 1 - bit / 4]);
    if ((std::strtoul(digit.c_str(), nullptr, 16) >> bit % 4 & 1) != 0) CPU_CLR(bit, &processors);
  }
}

Machine read_machine() {
  std::int64_t processors = sysconf(_SC_NPROCESSORS_ONLN);
  cpu_set_t usable{};
  for (std::int64_t i = 0; i < processors; ++i) CPU_SET(i, &usable);
  usable = usable_processors().value_or(usable);
  processors = CPU_COUNT(&usable);

  std::int64_t memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  lower_to(memory_bytes, static_cast<std::int64_t>(address_space.rlim_cur));
  apply_cgroup_limits(processors, memory_bytes);

  // Common cache sizes stand where Linux publishes none.
  Machine result{static_cast<int>(processors), memory_bytes, 32 << 10, 512 << 10, 16 << 20};
  read_caches("/sys/devices/system/cpu", usable, result);
  return result;
}

}  // namespace

void read_caches(const fs::path& folder, const cpu_set_t& processors, Machine& result) {
  // One processor speaks for all that share its outermost cache, so a server costs few reads.
  cpu_set_t unread = processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &unread)) continue;
    const bool is_first = result.caches.empty();
    std::optional<SharedCache> outermost;
    for (const auto& [cache, mask] : caches_of(folder, processor)) {
      if (is_first) result.caches.push_back(cache);
      if (holds_data(cache) && cache.level >= 2) outermost.emplace(cache, mask);
    }
    if (!outermost) continue;
    result.last_level_caches.push_back(outermost->first.bytes);
    remove_processors(outermost->second, unread);
  }
  std::ranges::sort(result.last_level_caches, std::greater());
  for (const Cache& cache : result.caches) {
    if (!holds_data(cache)) continue;
    if (cache.level == 1) result.l1_bytes = cache.bytes;
    if (cache.level == 2) result.l2_bytes = cache.bytes;
    if (cache.level >= 2) result.last_level_bytes = cache.bytes;
  }
}

std::int64_t Machine::last_level_bytes_for(int threads) const {
  if (last_level_caches.empty()) return last_level_bytes;
  const auto used = std::min<std::ptrdiff_t>(threads, std::ssize(last_level_caches));
  return std::reduce(last_level_caches.begin(), last_level_caches.begin() + used);
}

std::string_view environment(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? text : "";
}

const Machine& machine() {
  return detail::lazy([] { return read_machine(); });
}

}  // namespace ridgeline::core
