// The threads that large operators run on.
#pragma once

#include <cstdint>
#include <type_traits>

namespace ridgeline {

/// The default is RIDGELINE_NUM_THREADS, else OMP_NUM_THREADS, else the processors we may use.
int get_num_threads();
/// Takes 1 to 1024. Results do not depend on it.
void set_num_threads(int count);

namespace detail {
using RangeFunction = void (*)(const void* context, std::int64_t begin, std::int64_t end);
void parallel_for(std::int64_t count, std::int64_t grain, RangeFunction body, const void* context);
}  // namespace detail

/// Calls `body(begin, end)` on disjoint ranges that cover [0, count), and returns when all are
/// done. Ranges start at multiples of `grain`, and one grain or less runs on the caller alone. So
/// does a call made while the threads are busy. The first exception from `body` is rethrown.
template <class Body>
  requires std::is_invocable_v<const Body&, std::int64_t, std::int64_t>
void parallel_for(std::int64_t count, std::int64_t grain, const Body& body) {
  const auto call = [](const void* context, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(context))(begin, end);
  };
  detail::parallel_for(count, grain, call, &body);
}

}  // namespace ridgeline
