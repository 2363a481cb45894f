// The module `ridgeline._C`. Its users are the package's own Python modules.

#include "module.h"
#include "backend/cpu/jit/compiler.h"
#include "calls/gil.h"
#include "calls/kernel.h"
#include "constants.h"
#include "core/gpu/driver.h"
#include "ridgeline/memory.h"
#include "ridgeline/threads.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

using namespace nb::literals;

constexpr Bridge own_bridge{family_of, share, to_python, dtype_of, dtype_object, kernel_of};

nb::handle loaded_module;

nb::dict memory_stats_dict() {
  const MemoryStats stats = memory_stats();
  nb::dict counts;
  counts["allocated_bytes"] = stats.allocated_bytes;
  counts["peak_allocated_bytes"] = stats.peak_allocated_bytes;
  counts["cached_bytes"] = stats.cached_bytes;
  counts["cache_limit_bytes"] = stats.cache_limit_bytes;
  return counts;
}

void bind_settings(nb::module_& module) {
  module.def("get_num_threads", get_num_threads, "The threads that large operators run on.");
  module.def("set_num_threads", set_num_threads, "count"_a,
             "Takes 1 to 1024. Results do not depend on it.");
  module.def("memory_stats", memory_stats_dict,
             "The allocator's byte counts, for blocks of more than 32 KiB.");
  module.def("reset_peak_memory", reset_peak_memory, "Starts peak_allocated_bytes afresh.");
  module.def("set_memory_cache_limit", set_memory_cache_limit, "bytes"_a,
             "Bounds the freed memory that is kept for reuse.");
  module.def("release_memory_cache", release_memory_cache,
             "Returns the freed memory that was kept to the system.");
}

/// What `ridgeline.cuda` is made of.
void bind_cuda(nb::module_& module) {
  module.def("device_count", cuda::device_count);
  module.def("current_device", cuda::current_device);
  module.def("is_available", is_available);
  module.def("synchronize", cuda::synchronize, nb::call_guard<WithoutGil>());
  using Scope = std::optional<cuda::StreamScope>;
  struct OpenScope : Scope {
    using Scope::Scope;
  };
  nb::class_<OpenScope>(module, "StreamScope")
      .def("__init__",
           [](OpenScope* self, Device device, std::uintptr_t stream) {
             new (self) OpenScope(std::in_place, device, cuda::to_stream(stream));
           })
      .def("close", [](OpenScope& self) { self.reset(); });
}

}  // namespace

nb::handle own_module() { return loaded_module; }

NB_MODULE(_C, module) {
  // Dtypes and operators live as long as the process.
  nb::set_leak_warnings(false);
  loaded_module = module.inc_ref();
  register_errors();
  module.attr("bridge") = nb::capsule(&own_bridge);
  module.attr("__version__") = RIDGELINE_VERSION;
  module.def("compilations", [] { return cpu::code_cache_stats().compilations; });
  bind_constants(module);
  bind_tensor(module, {arithmetic_slots(module), conversion_slots(), indexing_slots(module)});
  bind_tensor_accessors();
  bind_operators(module);
  bind_factories(module);
  bind_kernel(module);
  bind_trace(module);
  bind_dispatcher(module);
  bind_jitted(module);
  bind_pickles(module);
  bind_settings(module);
  bind_cuda(module);
}

}  // namespace ridgeline::python
