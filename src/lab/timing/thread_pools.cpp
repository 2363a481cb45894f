#include "lab/timing/thread_pools.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <string>

#include "core/fork_safe.h"
#include "core/loaded_files.h"
#include "ridgeline/threads.h"

namespace ridgeline::lab {
namespace {

struct Known {
  unsigned long long loads = 0;  ///< of libraries, when `pools` was made
  std::vector<ThreadPool> pools;
};

unsigned long long count_loads() {
  unsigned long long loads = 0;
  const auto read_first = [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
    *static_cast<unsigned long long*>(result) = library->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_first, &loads);
  return loads;
}

std::vector<ThreadPool> find_pools() {
  std::vector<std::pair<std::string, std::string>> functions = {
      {"omp_get_max_threads", "omp_set_num_threads"},
      {"MKL_Get_Max_Threads", "MKL_Set_Num_Threads"}};
  // The wheels of NumPy and SciPy rename OpenBLAS's functions.
  for (const char* prefix : {"openblas", "scipy_openblas", "flexiblas"}) {
    for (const char* suffix : {"", "64_"}) {
      functions.emplace_back(fmt::format("{}_get_num_threads{}", prefix, suffix),
                             fmt::format("{}_set_num_threads{}", prefix, suffix));
    }
  }
  std::vector<ThreadPool> pools = {{get_num_threads, set_num_threads}};
  // Python loads libraries privately, so a search of the global symbols would miss NumPy's BLAS.
  for (const std::string& path : core::loaded_files({"omp", "blas", "mkl"})) {
    // The handle is never closed, so that the functions stay.
    void* const library = dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    for (const auto& [getter, setter] : functions) {
      const ThreadPool pool{reinterpret_cast<int (*)()>(dlsym(library, getter.c_str())),
                            reinterpret_cast<void (*)(int)>(dlsym(library, setter.c_str()))};
      if (pool.get != nullptr && pool.set != nullptr && std::ranges::count(pools, pool) == 0)
        pools.push_back(pool);
    }
  }
  return pools;
}

}  // namespace

std::vector<ThreadPool> loaded_thread_pools() {
  const unsigned long long loads = count_loads();
  const core::Locked<Known> known;
  if (known->loads != loads) *known = {loads, find_pools()};
  return known->pools;
}

}  // namespace ridgeline::lab
