// A stand-in for libcuda.so.1 that records its calls, checks them, and really runs the kernels.
//
// It has two usable GPUs, one that is too old and one without memory pools. Their addresses crash
// the host if it follows them. A stream's work is put off until something waits for it, so a
// missing wait gives a wrong result. Any handle is a stream. RIDGELINE_SIMULATE chooses what runs:
// "ptx", the default, or "ir".
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace ridgeline::simulator {

inline constexpr std::int64_t memory_bytes = std::int64_t{6} << 30;

struct Call {
  std::string name;
  std::uintptr_t stream = 0;
};

/// The calls since it was last asked.
std::vector<Call> take_calls();

/// The next `times` calls of that name return `status` and do nothing.
void fail_next(const std::string& name, int status, int times = 1);

struct Held {
  std::int64_t allocations;
  std::int64_t events;
  std::int64_t modules;
  std::int64_t pushed_contexts;  ///< by this thread
  bool operator==(const Held&) const = default;
};
Held held();

struct Traffic {
  std::int64_t bytes = 0;  ///< that threads loaded from and stored to global memory
  /// The same in whole sectors, for each request of a warp. Coalesced accesses add nothing.
  std::int64_t sector_bytes = 0;
  std::int64_t bank_conflicts = 0;  ///< passes over shared memory beyond the fewest possible
};
/// That of the PTX that runs during `work`.
Traffic measure(const std::function<void()>& work);

}  // namespace ridgeline::simulator
