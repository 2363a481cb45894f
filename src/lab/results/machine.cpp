#include "core/machine.h"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <cstdlib>
#include <ctime>
#include <fstream>

#include "lab/results/notes.h"
#include "lab/results/text.h"

namespace ridgeline::lab {
namespace {

const std::filesystem::path first_processor = "/sys/devices/system/cpu/cpu0";

std::string first_line(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

std::string cpuinfo(std::string_view key) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with(key) && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "";
}

std::vector<ProcessorCache> describe_caches() {
  std::vector<ProcessorCache> caches;
  for (const auto& [type, level, bytes, shared_by] : core::machine().caches)
    caches.push_back({type, level, bytes, shared_by});
  return caches;
}

}  // namespace

MachineDescription describe_machine() {
  utsname system{};
  uname(&system);
  const std::string governor = first_line(first_processor / "cpufreq/scaling_governor");
  return {.host_name = system.nodename,
          .processor = cpuinfo("model name"),
          .processors = core::machine().processors,
          .megahertz = std::strtod(cpuinfo("cpu MHz").c_str(), nullptr),
          .frequency_scaling = !governor.empty() && governor != "performance",
          .caches = describe_caches(),
          .memory_bytes = core::machine().memory_bytes,
          .system = fmt::format("{} {} {}", system.sysname, system.release, system.machine)};
}

Results start_results(const std::filesystem::path& program) {
  std::error_code unknown;
  Results results{.date = fmt::format("{:%FT%T}+00:00", fmt::gmtime(std::time(nullptr))),
                  .executable = std::filesystem::read_symlink("/proc/self/exe", unknown),
                  .library_version = RIDGELINE_VERSION,
                  .machine = describe_machine()};
  if (const int count = std::ssize(core::machine().last_level_caches); count > 1) {
    results.notes.emplace_back(caches_note,
                               fmt::format("{}, of {} in all", count,
                                           size_text(core::machine().last_level_bytes_for(count))));
  }
  note_commit(results, program.empty() ? results.executable : program.native());
  return results;
}

}  // namespace ridgeline::lab
