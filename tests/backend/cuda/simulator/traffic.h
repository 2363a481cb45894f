// Counting a kernel's accesses as a GPU would serve them: one request for each warp and
// instruction.
#pragma once

#include <map>
#include <vector>

#include "backend/cuda/simulator/simulator.h"

namespace ridgeline::simulator {

class TrafficMeter {
 public:
  /// Null unless `measure` is running.
  static inline TrafficMeter* current = nullptr;

  /// A thread's nth access by an instruction joins the nth of the others in its warp.
  void add(unsigned thread, const void* instruction, bool is_shared, std::uint64_t address,
           std::size_t bytes);
  /// Counts the requests of the thread block that has ended, and returns the total so far.
  const Traffic& end_block();

 private:
  struct Request {
    bool is_shared = false;
    std::vector<std::uint64_t> words;  ///< each one's address, over four
  };
  /// For a thread or a warp, and an instruction.
  template <class Value>
  using Each = std::map<std::pair<unsigned, const void*>, Value>;

  Each<std::size_t> counts_;
  Each<std::vector<Request>> requests_;
  Traffic total_;
};

}  // namespace ridgeline::simulator
