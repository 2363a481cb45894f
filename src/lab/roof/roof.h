// The fastest loops that move a case's bytes.
#pragma once

#include <vector>

#include "core/machine.h"
#include "ridgeline/lab/roofline.h"
#include "ridgeline/lab/timer.h"

namespace ridgeline::lab {

/// Tries kinds of store, vector widths, counts of read streams, prefetching and ways to use the
/// threads. Returns the fastest loop, and any that may have lost to it by chance.
std::vector<Timer> roof_timers(Traffic traffic, int threads, CacheState cache);

/// The driver's copy, and for traffic that is mostly writes also its fill.
std::vector<Timer> gpu_roof_timers(Traffic traffic, Device device);

/// Where a roofline ends unless told otherwise: well past all the caches that the threads use.
std::int64_t roofline_end(int threads, const core::Machine& machine = core::machine());

/// Probes move whole units, which in a tiny case are more than its bytes.
std::int64_t probed_bytes(Traffic traffic);

/// Bytes a second of the fastest, given the measurements of those timers.
double roof_from(Traffic traffic, std::span<const Measurement> measurements);

}  // namespace ridgeline::lab
