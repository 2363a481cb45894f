// The processor that code is generated for.
#pragma once

#include <string>

#include "backend/cpu/plan/loop_plan.h"

namespace ridgeline::cpu {

struct Target {
  std::string triple;
  std::string processor;
  std::string features{};  ///< beyond the processor's own, as LLVM spells them
  int vector_bytes = 16;
  bool converts_float16 = false;
  bool has_sleef = true;  ///< otherwise the C library has the math functions that are not inlined

  bool has_fma() const { return !triple.starts_with("x86") || vector_bytes > 16; }
};

/// What the host's architecture has in place of particular processors, from the least up. For
/// x86-64 those are its four levels.
std::vector<Target> processor_levels();

/// This machine, or the lesser processor that RIDGELINE_CPU names. Throws ValueError for a name
/// that is unknown or that this machine cannot run.
const Target& host_target();

/// The host's vectors and caches.
Hardware host_hardware();

}  // namespace ridgeline::cpu
