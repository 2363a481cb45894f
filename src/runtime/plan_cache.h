// Each thread's plans.
//
// Only a cache's own thread looks plans up, and it takes no lock. All changes are made under one
// lock for the process, so that the thread on which a kernel dies can free its plans in every
// cache. That cannot disturb a lookup: it follows a pointer only if the id beside it is that of the
// kernel being called, which is alive, and the other thread leaves the ids as they are.
#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set_hook.hpp>
#include <memory>

#include "core/arena.h"
#include "runtime/executable.h"
#include "runtime/plan_key.h"

namespace ridgeline::runtime {

class PlanCache;

/// An executable, and the calls that it serves. It lives outside malloc's heap; see arena.h.
struct Plan : boost::intrusive::list_base_hook<>, boost::intrusive::set_base_hook<> {
  Plan(const KernelImpl& kernel, std::span<const Argument> arguments);

  static void* operator new(std::size_t bytes) { return core::allocate_off_heap(bytes); }
  static void operator delete(void* plan) { core::free_off_heap(plan, sizeof(Plan)); }

  /// `kernel` must be the plan's own.
  [[gnu::always_inline]] bool serves(const KernelImpl& kernel,
                                     std::span<const Argument> arguments) {
    const std::int64_t* expected = key.data();
    const auto matches = [&](std::uint64_t word, const auto& items) {
      if (static_cast<std::uint64_t>(*expected++) != word) return false;
      for (const auto item : items) {
        if (*expected++ != item) return false;
      }
      return true;
    };
    return argument_count == arguments.size() && visit_key(arguments, matches) &&
           executable.try_bind(kernel.graph, arguments);
  }

  core::Arena arena;
  std::uint64_t kernel_id;
  /// What the cache has it under: that of its layouts, until it is moved to `second_hash`.
  std::uint64_t hash;
  /// Also of the ints of its first call. Plans that guard other numbers have the same layouts, and
  /// one set cannot hold many of those.
  std::uint64_t second_hash;
  std::size_t argument_count;
  std::pmr::vector<std::int64_t> key;
  Executable executable;
  std::int64_t bytes;
  PlanCache* cache = nullptr;
  bool has_recurred = false;  ///< its layouts came back after an earlier plan for them was dropped
};

/// A miss costs microseconds unless it compiles.
class PlanCache {
 public:
  /// The limit for all of a thread's plans but the largest. If that one counted, it and any other
  /// could evict each other in turn. A single operator's plan takes 3 KiB, so the count bounds
  /// those first.
  static constexpr std::int64_t max_bytes = 32 << 20;

  /// Shapes that keep growing never come back, so a kernel keeps only this many plans whose layouts
  /// have not recurred. One that takes turns among more layouts plans each of them twice.
  static constexpr std::ptrdiff_t max_on_trial = 16;

  PlanCache() = default;
  PlanCache(const PlanCache&) = delete;
  ~PlanCache();

  /// A kernel's last plan is tried first. Its address does not depend on the arguments, so the
  /// processor starts on the call while it still compares them.
  [[gnu::always_inline]] Plan* find(const KernelImpl& kernel, std::span<const Argument> arguments) {
    const Entry& last = last_of(kernel.id);
    return last.kernel_id == kernel.id && last.plan->serves(kernel, arguments)
               ? last.plan
               : search(kernel, arguments);
  }

  /// Makes room by dropping the oldest plans, of its kernel, of its set and of the cache.
  void insert(std::unique_ptr<Plan> plan);

  /// Frees the kernel's plans in all threads' caches. No thread may be calling it.
  static void drop_everywhere(const KernelImpl& kernel);

  /// What the plans of all threads hold.
  static std::int64_t total_bytes();

 private:
  struct Entry {
    std::uint64_t kernel_id = 0;  ///< no kernel has 0
    Plan* plan = nullptr;
  };
  struct Way : Entry {
    std::uint64_t hash = 0;  ///< stays when the plan is dropped, to tell if its layouts recur
  };
  using Set = std::array<Way, 8>;  ///< the newest first
  static constexpr int set_bits = 8;

  class Change;

  Set& set_of(std::uint64_t hash) { return sets_[hash >> (64 - set_bits)]; }
  Entry& last_of(std::uint64_t kernel_id) { return last_[kernel_id >> (64 - set_bits)]; }

  Plan* search(const KernelImpl& kernel, std::span<const Argument> arguments);
  /// A vacant way that a plan with this hash has left, or null.
  Way* way_left_by(std::uint64_t hash);
  /// If the set is full, moves one of several plans with the same layouts to its second hash.
  void spread(Set& set, Change& change);
  /// Gives the plan the first way of its set. If that is full, its oldest plan is evicted.
  void place(Plan& plan, Change& change);
  bool is_too_large() const;

  std::array<Entry, 1 << set_bits> last_{};
  std::array<Set, 1 << set_bits> sets_{};
  boost::intrusive::list<Plan> by_age_;  ///< the oldest first
  std::int64_t bytes_ = 0;
};

}  // namespace ridgeline::runtime
