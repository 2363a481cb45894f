// The loop that does nothing but move bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ridgeline::lab {

/// A probe moves whole units.
inline constexpr std::int64_t unit_bytes = 256;

enum class Store : std::uint8_t {
  plain,
  streaming,  ///< past the caches
  update,     ///< to memory that it reads first
  copied,     ///< by `memcpy`, which may fill a cache line without reading it
};

/// Both addresses are aligned to a unit.
struct ProbeSpan {
  const std::byte* source = nullptr;
  std::int64_t read_units = 0;
  std::byte* target = nullptr;
  std::int64_t written_units = 0;
  std::int64_t passes = 1;
};

/// Reads each 64-bit word of the source and writes each of the target, spreading the fewer evenly
/// among the more, once in each pass. Returns the sum of all words read. For `Store::copied` the
/// two have one size, and it returns 0.
using Probe = std::uint64_t (*)(const ProbeSpan& span);

/// The ways to write such a loop that can make it faster.
struct ProbeStyle {
  int streams = 1;  ///< the source is read as 1, 2 or 4 side by side
  bool prefetch = false;
  /// 16-byte vectors in place of the host's widest. From main memory they can be a tenth faster.
  bool narrow = false;
};

/// The loop for this processor's widest instruction set.
Probe find_probe(Store store, ProbeStyle style);

/// The like of `find_probe` for each instruction set that this processor has, with the widest last.
using ProbeFinder = Probe (*)(Store store, ProbeStyle style);
std::vector<ProbeFinder> probe_finders();

}  // namespace ridgeline::lab
