// The bytes that a call must move, and how fast this machine can move them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ridgeline/lab/results.h"
#include "ridgeline/tensor.h"

namespace ridgeline::lab {

struct Traffic {
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  /// Those that are both read and written, and so count in both of the above.
  std::int64_t bytes_updated = 0;

  std::int64_t bytes() const { return bytes_read + bytes_written; }
  std::int64_t working_set_bytes() const { return bytes() - bytes_updated; }

  friend bool operator==(Traffic, Traffic) = default;
};

/// Counts each element in memory once, however often broadcasting uses it or its memory is
/// listed. The gaps of a stepped view do not count.
Traffic count_traffic(std::span<const Tensor> read, std::span<const Tensor> written);

/// Bytes a second of the fastest plain or streaming loop with this traffic, on at most `threads`
/// threads. Takes a fiftieth of a second, or longer for large working sets.
double measure_roof(Traffic traffic, int threads, CacheState cache = CacheState::warm);

/// The roof of "read", "write", "copy" and "add" (two reads to a write) at working sets from 16 KiB
/// to `max_bytes`, each `factor` times the last. 0 bytes is eight times the threads' last-level
/// caches.
std::vector<RoofPoint> measure_roofline(int threads, std::int64_t max_bytes = 0, int factor = 2);

}  // namespace ridgeline::lab
