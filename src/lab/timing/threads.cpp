#include "lab/timing/threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <thread>

#include "lab/timing/thread_pools.h"

namespace ridgeline::lab {
namespace {

using namespace std::chrono_literals;

// LLVM's and Intel's OpenMP workers spin for 200 ms.
constexpr auto longest_spin = 300ms;

bool is_running(const std::filesystem::path& task) {
  std::string status;
  std::getline(std::ifstream(task / "stat"), status);
  // The state follows the thread's name, which may itself hold parentheses.
  const std::size_t name_end = status.rfind(')');
  return name_end != std::string::npos && status.compare(name_end, 3, ") R") == 0;
}

}  // namespace

ThreadCount::ThreadCount(int count) {
  // All are read before any is set, since one library's count may follow another's.
  for (const ThreadPool& pool : loaded_thread_pools()) {
    if (const int before = pool.get(); before != count) changed_.emplace_back(pool.set, before);
  }
  for (const auto& [set, before] : changed_) set(count);
}

ThreadCount::~ThreadCount() {
  for (const auto& [set, before] : changed_) set(before);
}

void wait_for_idle_threads() {
  thread_local std::set<std::string> tireless;
  const std::string self = std::to_string(syscall(SYS_gettid));
  const auto deadline = std::chrono::steady_clock::now() + longest_spin;
  std::error_code no_proc;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", no_proc)) {
    const std::string id = task.path().filename();
    while (id != self && !tireless.contains(id) && is_running(task.path())) {
      if (std::chrono::steady_clock::now() > deadline) tireless.insert(id);
      // Not a sleep, after which this core would be slow for a while.
      std::this_thread::yield();
    }
  }
}

}  // namespace ridgeline::lab
