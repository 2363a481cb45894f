#include "ridgeline/lab/roofline.h"

#include <algorithm>

#include "core/fail.h"
#include "core/machine.h"
#include "lab/cases/elements.h"
#include "lab/roof/roof.h"

namespace ridgeline::lab {
namespace {

std::int64_t distinct_bytes(const Tensor& tensor) {
  std::int64_t bytes = tensor.numel() * itemsize(tensor.dtype());
  for (std::int64_t dim = 0; dim < tensor.dim() && bytes > 0; ++dim) {
    if (tensor.stride(dim) == 0) bytes /= tensor.size(dim);
  }
  return std::min(bytes, footprint_of(tensor).bytes());  // Windows may overlap.
}

/// Views such as a matrix and its transpose.
bool have_same_elements(const Tensor& a, const Tensor& b) {
  return footprint_of(a).begin == footprint_of(b).begin &&
         footprint_of(a).end == footprint_of(b).end && distinct_bytes(a) == distinct_bytes(b);
}

bool is_among(const Tensor& tensor, std::span<const Tensor> others) {
  return std::ranges::any_of(
      others, [&](const Tensor& other) { return have_same_elements(tensor, other); });
}

struct Mix {
  const char* name;
  int reads;
  int writes;
};

}  // namespace

Traffic count_traffic(std::span<const Tensor> read, std::span<const Tensor> written) {
  Traffic traffic;
  for (std::size_t i = 0; i < read.size(); ++i) {
    if (!is_among(read[i], read.first(i))) traffic.bytes_read += distinct_bytes(read[i]);
  }
  for (std::size_t i = 0; i < written.size(); ++i) {
    if (is_among(written[i], written.first(i))) continue;
    traffic.bytes_written += distinct_bytes(written[i]);
    if (is_among(written[i], read)) traffic.bytes_updated += distinct_bytes(written[i]);
  }
  return traffic;
}

double measure_roof(Traffic traffic, int threads, CacheState cache) {
  const std::vector<Timer> timers = roof_timers(traffic, threads, cache);
  return roof_from(traffic, time_interleaved(timers, {.rounds = 5, .min_run_time = 0.01}));
}

std::int64_t roofline_end(int threads, const core::Machine& machine) {
  return std::min(8 * machine.last_level_bytes_for(threads), machine.memory_bytes / 4);
}

std::vector<RoofPoint> measure_roofline(int threads, std::int64_t max_bytes, int factor) {
  constexpr std::int64_t min_bytes = 16 << 10;
  if (max_bytes == 0) max_bytes = roofline_end(threads);
  if (max_bytes < min_bytes || max_bytes > core::machine().memory_bytes / 2) {
    fail<ValueError>(
        "roofline: the largest size must be from 16 KiB to half of the memory, not {} bytes",
        max_bytes);
  }
  if (factor < 2) fail<ValueError>("roofline: the factor must be 2 or more, not {}", factor);
  std::vector<RoofPoint> points;
  std::vector<Traffic> traffics;
  for (const Mix mix : {Mix{"read", 1, 0}, {"write", 0, 1}, {"copy", 1, 1}, {"add", 2, 1}}) {
    for (std::int64_t bytes = min_bytes;; bytes *= factor) {
      const std::int64_t share = bytes / (mix.reads + mix.writes) / 256 * 256;
      traffics.push_back({share * mix.reads, share * mix.writes});
      points.push_back({mix.name, threads, bytes, measure_roof(traffics.back(), threads)});
      if (bytes > max_bytes / factor) break;
    }
  }
  // A moment's disturbance can cover all the quick points of a curve, so they get a second chance.
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (points[i].working_set_bytes > core::machine().last_level_bytes_for(threads)) continue;
    points[i].bytes_per_second =
        std::max(points[i].bytes_per_second, measure_roof(traffics[i], threads));
  }
  return points;
}

}  // namespace ridgeline::lab
