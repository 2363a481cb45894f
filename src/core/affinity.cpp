// An OpenMP runtime that is asked to bind threads also binds the main one, and GCC's does so as
// soon as it loads. The process's own mask is then lost, but for the runtime's list of places.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "core/loaded_files.h"
#include "core/machine.h"

namespace ridgeline::core {
namespace {

bool binding_is_asked_for() {
  return std::ranges::any_of(
      std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
      [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Empty if the file has no OpenMP.
std::vector<cpu_set_t> places_of(const std::string& path) {
  const std::unique_ptr<void, int (*)(void*)> library(
      dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
  if (library == nullptr) return {};
  const auto count = reinterpret_cast<int (*)()>(dlsym(library.get(), "omp_get_num_places"));
  const auto size_of =
      reinterpret_cast<int (*)(int)>(dlsym(library.get(), "omp_get_place_num_procs"));
  const auto list =
      reinterpret_cast<void (*)(int, int*)>(dlsym(library.get(), "omp_get_place_proc_ids"));
  if (count == nullptr || size_of == nullptr || list == nullptr) return {};

  std::vector<cpu_set_t> places(count());
  for (int i = 0; i < std::ssize(places); ++i) {
    std::vector<int> processors(size_of(i));
    list(i, processors.data());
    for (const int processor : processors) CPU_SET(processor, &places[i]);
  }
  return places;
}

}  // namespace

std::optional<cpu_set_t> usable_processors() {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof own, &own) != 0) return std::nullopt;
  if (CPU_COUNT(&own) >= sysconf(_SC_NPROCESSORS_ONLN) || !binding_is_asked_for()) return own;

  cpu_set_t usable = own;
  const auto is_own = [&](const cpu_set_t& place) { return CPU_EQUAL(&place, &own); };
  for (const std::string& path : loaded_files({"omp"})) {
    const std::vector<cpu_set_t> places = places_of(path);
    // Any other mask is the user's choice.
    if (std::ranges::none_of(places, is_own)) continue;
    for (const cpu_set_t& place : places) CPU_OR(&usable, &usable, &place);
  }
  // LLVM's runtime binds any thread that asks it a question.
  sched_setaffinity(0, sizeof own, &own);
  return usable;
}

}  // namespace ridgeline::core
