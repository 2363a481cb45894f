// The loop that does nothing but move bytes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ridgeline::lab {

/// A probe moves whole units.
inline constexpr std::int64_t unit_bytes = 256;

enum class Store : std::uint8_t {
  plain,
  streaming,  ///< past the caches
  update,     ///< to memory that it reads first
};

/// Both addresses are aligned to a unit.
struct ProbeSpan {
  const std::byte* source = nullptr;
  std::int64_t read_units = 0;
  std::byte* target = nullptr;
  std::int64_t written_units = 0;
};

/// Reads each 64-bit word of the source and writes each of the target, spreading the fewer evenly
/// among the more. Returns the sum of all words read.
using Probe = std::uint64_t (*)(ProbeSpan span);

/// For the host's widest vectors. The source is read as 1, 2 or 4 streams side by side.
Probe find_probe(Store store, int streams, bool prefetch);

}  // namespace ridgeline::lab
