// PyTorch's OpenMP threads, which spin after each of its operators.

#include <dlfcn.h>

#include <optional>

#include "arrays/torch.h"

namespace ridgeline::python::torch {
namespace {

/// GCC's, LLVM's and Intel's OpenMP all have this entry.
void (*gomp_parallel)(void (*work)(void*), void* data, unsigned threads, unsigned flags) = nullptr;

/// Null if the address is in no library.
const void* library_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

std::optional<core::ThreadHost> find_threads() {
  // A search from this library finds the OpenMP that PyTorch uses, of the several in a process.
  void* const library = dlopen("libtorch_cpu.so", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) return std::nullopt;
  void* const entry = dlsym(library, "GOMP_parallel");
  gomp_parallel = reinterpret_cast<decltype(gomp_parallel)>(entry);
  const core::ThreadHost host{
      .count = reinterpret_cast<int (*)()>(dlsym(library, "_ZN2at15get_num_threadsEv")),
      // The whole team, since GCC's OpenMP ends the threads that a smaller one leaves out.
      .run = [](void (*work)(void*), void* data) { gomp_parallel(work, data, 0, 0); },
      .index = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_thread_num")),
      // LLVM's and Intel's OpenMP, which have this entry too, start anew in a child. GCC's hangs.
      .survives_fork = library_of(entry) == library_of(dlsym(library, "__kmpc_fork_call"))};
  const bool is_whole = gomp_parallel != nullptr && host.count != nullptr && host.index != nullptr;
  return is_whole ? std::optional(host) : std::nullopt;
}

}  // namespace

const core::ThreadHost* threads() {
  static const std::optional<core::ThreadHost> host = find_threads();
  return host ? &*host : nullptr;
}

}  // namespace ridgeline::python::torch
