// A call's threads, and the part of the workspace that each of them has.
#pragma once

#include <atomic>
#include <bit>

#include "embed/run/tables.h"

namespace ridgeline::embed {

class Team {
 public:
  /// `parts` has `part_bytes` for each thread.
  Team(const ridgeline_threads* threads, std::uintptr_t parts, Word part_bytes)
      : threads_(threads), count_(count_of(threads)), parts_(parts), part_bytes_(part_bytes) {}

  static Word count_of(const ridgeline_threads* threads) {
    return threads != nullptr && threads->parallel_for != nullptr ? std::max(threads->count, 1) : 1;
  }
  Word count() const { return count_; }

  /// One thread, within its own memory.
  static Team alone_in(std::uintptr_t memory) {
    return {nullptr, memory - cpu::cache_line_bytes, 0};
  }

  /// Calls `body(begin, end, memory)` for ranges that cover [0, count), and start at multiples of
  /// `grain`. If it `uses_memory`, no two calls at one time get the same.
  ///
  /// The body is copied, and should capture by value: each cache line that another thread has to
  /// fetch from this one delays it.
  template <class Body>
  void share(Word count, Word grain, bool uses_memory, const Body& body) const {
    if (count_ == 1 || count <= grain) return body(0, count, memory_of(0));
    for (Word part = 0; part < count_ && uses_memory; ++part)
      is_taken(part).store(0, std::memory_order_relaxed);
    auto run = [=, *this](Word first_task, Word end_task) {
      const Word begin = first_task * grain;
      // A thread that is given the same tasks in each call then finds its part in its own cache.
      const Word part = uses_memory ? take_part(begin / ((count - 1) / count_ + 1)) : 0;
      body(begin, std::min(end_task * grain, count), memory_of(part));
      if (uses_memory) is_taken(part).store(0, std::memory_order_release);
    };
    const ridgeline_tasks call = [](void* work, Word begin, Word end) {
      if (begin < end) (*static_cast<decltype(run)*>(work))(begin, end);
    };
    threads_->parallel_for(threads_->context, (count - 1) / grain + 1, call, &run);
  }

 private:
  std::atomic_ref<Word> is_taken(Word part) const {
    return std::atomic_ref(*std::bit_cast<Word*>(parts_ + part * part_bytes_));
  }
  std::uintptr_t memory_of(Word part) const {
    return parts_ + part * part_bytes_ + cpu::cache_line_bytes;
  }

  /// One is always free, unless the caller runs more threads than it said.
  Word take_part(Word preferred) const {
    Word part = preferred;
    while (is_taken(part).load(std::memory_order_relaxed) != 0 ||
           is_taken(part).exchange(1, std::memory_order_acquire) != 0)
      part = (part + 1) % count_;
    return part;
  }

  const ridgeline_threads* threads_;
  Word count_;
  std::uintptr_t parts_;
  Word part_bytes_;
};

}  // namespace ridgeline::embed
