#include "backend/cpu/jit/target.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include "codegen/llvm_versions.h"
#include "core/fail.h"
#include "core/machine.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::cpu {
namespace {

Target detect_host() {
  Target target{llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str()};
  const llvm::StringMap<bool> features = codegen::host_features();
  for (const auto& feature : features) {
    target.features += fmt::format("{}{},", feature.second ? '+' : '-', feature.first().str());
  }
  const bool is_x86 = llvm::Triple(target.triple).isX86();
  target.converts_float16 = !is_x86 || features.lookup("f16c");
  if (features.lookup("avx2")) target.vector_bytes = 32;
  if (features.lookup("avx512bw") && features.lookup("avx512vl")) target.vector_bytes = 64;

  const std::string_view wanted = core::environment("RIDGELINE_CPU");
  if (wanted.empty()) return target;
  for (const Target& level : processor_levels()) {
    if (is_x86 && level.processor == wanted && level.vector_bytes <= target.vector_bytes) {
      return level;
    }
  }
  fail<ValueError>(
      "RIDGELINE_CPU is \"{}\", but must be x86-64, x86-64-v2, x86-64-v3 or x86-64-v4, and one "
      "that this {} processor can run",
      wanted, target.processor);
}

}  // namespace

std::vector<Target> processor_levels() {
  const std::string triple = llvm::sys::getProcessTriple();
  if (!llvm::Triple(triple).isX86()) return {{triple, "generic", "", 16, true}};
  return {{triple, "x86-64", "", 16, false},
          {triple, "x86-64-v2", "", 16, false},
          {triple, "x86-64-v3", "", 32, true},
          {triple, "x86-64-v4", "", 64, true}};
}

const Target& host_target() {
  return detail::lazy([] { return detect_host(); });
}

Hardware host_hardware() {
  const core::Machine& machine = core::machine();
  // On Intel's cores a software prefetch holds one of the first-level cache's few fill buffers,
  // which the second-level cache's prefetcher does not need.
  namespace x86 = llvm::sys::detail::x86;
  constexpr int intel_streams = 32;
  const bool is_intel = x86::getVendorSignature() == x86::VendorSignatures::GENUINE_INTEL;
  return {host_target().vector_bytes, machine.l1_bytes,   machine.l2_bytes,
          machine.last_level_bytes,   machine.processors, is_intel ? intel_streams : 0};
}

}  // namespace ridgeline::cpu
