#include "runtime/plan_cache.h"

#include <algorithm>
#include <boost/intrusive/set.hpp>
#include <tuple>
#include <utility>

#include "core/fork_safe.h"

namespace ridgeline::runtime {
namespace {

namespace intrusive = boost::intrusive;

/// Puts a kernel's plans together, and among them those that one thread has on trial.
struct Order {
  using type = std::tuple<std::uint64_t, std::uintptr_t, bool>;
  type operator()(const Plan& plan) const {
    return {plan.kernel_id, reinterpret_cast<std::uintptr_t>(plan.cache), plan.has_recurred};
  }
};

/// The plans of all threads, the oldest first among equals. Its lock also guards every change to a
/// cache.
using AllPlans = intrusive::multiset<Plan, intrusive::key_of_value<Order>>;

std::pmr::vector<std::int64_t> key_of(std::span<const Argument> arguments,
                                      core::ArenaAllocator allocator) {
  boost::container::small_vector<std::int64_t, 64> key;
  visit_key(arguments, [&](std::uint64_t word, const auto& items) {
    key.push_back(static_cast<std::int64_t>(word));
    key.insert(key.end(), items.begin(), items.end());
    return true;
  });
  return {key.begin(), key.end(), allocator};
}

}  // namespace

Plan::Plan(const KernelImpl& kernel, std::span<const Argument> arguments)
    : kernel_id(kernel.id),
      hash(hash_of(kernel, arguments)),
      second_hash(hash_with_ints(hash, arguments)),
      argument_count(arguments.size()),
      key(key_of(arguments, arena.allocator())),
      executable(kernel.graph, make_schedule(kernel, arguments), arena.allocator()),
      bytes(sizeof(Plan) + arena.bytes() + executable.heap_bytes()) {}

/// Holds the lock while it lives. Freeing a plan takes another, so that waits until the end.
class PlanCache::Change {
 public:
  AllPlans& all() { return *all_; }

  /// Any thread may do this once the plan's kernel is dead.
  Way& remove(Plan& plan) {
    PlanCache& cache = *plan.cache;
    Way& way = *std::ranges::find(cache.set_of(plan.hash), &plan, &Way::plan);
    way.plan = nullptr;
    cache.bytes_ -= plan.bytes;
    cache.by_age_.erase(cache.by_age_.iterator_to(plan));
    all_->erase(all_->iterator_to(plan));
    removed_.push_back(plan);
    return way;
  }

  /// Only the cache's own thread may do this.
  void evict(Plan& plan) {
    remove(plan).kernel_id = 0;
    if (Entry& last = plan.cache->last_of(plan.kernel_id); last.plan == &plan) last = {};
  }

 private:
  struct Removed : intrusive::list<Plan> {
    ~Removed() { clear_and_dispose(std::default_delete<Plan>()); }
  };

  Removed removed_;
  core::Locked<AllPlans> all_;
};

PlanCache::~PlanCache() {
  Change change;
  while (!by_age_.empty()) change.evict(by_age_.front());
}

PlanCache::Way* PlanCache::way_left_by(std::uint64_t hash) {
  Set& set = set_of(hash);
  const auto found =
      std::ranges::find_if(set, [&](const Way& way) { return !way.plan && way.hash == hash; });
  return found != set.end() ? &*found : nullptr;
}

void PlanCache::spread(Set& set, Change& change) {
  const auto can_move = [&](const Way& way) {
    return std::ranges::count(set, way.hash, &Way::hash) > 1 &&
           &set_of(way.plan->second_hash) != &set;
  };
  if (!std::ranges::all_of(set, &Way::plan)) return;
  const auto way = std::find_if(set.rbegin(), set.rend(), can_move);
  if (way == set.rend()) return;
  Plan& moved = *std::exchange(*way, {}).plan;
  moved.hash = moved.second_hash;
  place(moved, change);
}

void PlanCache::place(Plan& plan, Change& change) {
  Set& set = set_of(plan.hash);
  if (std::ranges::all_of(set, &Way::plan)) change.evict(*set.back().plan);
  Way* vacant = way_left_by(plan.hash);
  if (vacant == nullptr)
    vacant = &*std::ranges::find(set.rbegin(), set.rend(), nullptr, &Way::plan);
  std::shift_right(set.data(), vacant + 1, 1);
  set.front() = {{plan.kernel_id, &plan}, plan.hash};
}

void PlanCache::insert(std::unique_ptr<Plan> plan) {
  Change change;
  Plan& added = *plan.release();
  added.has_recurred = way_left_by(added.hash) || way_left_by(added.second_hash);
  spread(set_of(added.hash), change);
  place(added, change);
  added.cache = this;
  bytes_ += added.bytes;
  by_age_.push_back(added);
  change.all().insert(added);
  if (!added.has_recurred) {
    const auto [oldest, end] = change.all().equal_range(Order()(added));
    if (std::distance(oldest, end) > max_on_trial) change.evict(*oldest);
  }
  while (is_too_large()) change.evict(by_age_.front());
}

bool PlanCache::is_too_large() const {
  const std::int64_t excess = bytes_ - max_bytes;
  return excess > 0 &&
         std::ranges::none_of(by_age_, [&](const Plan& plan) { return plan.bytes >= excess; });
}

void PlanCache::drop_everywhere(const KernelImpl& kernel) {
  Change change;
  auto plan = change.all().lower_bound({kernel.id, 0, false});
  while (plan != change.all().end() && plan->kernel_id == kernel.id) change.remove(*plan++);
}

std::int64_t PlanCache::total_bytes() {
  const core::Locked<AllPlans> all;
  std::int64_t bytes = 0;
  for (const Plan& plan : *all) bytes += plan.bytes;
  return bytes;
}

Plan* PlanCache::search(const KernelImpl& kernel, std::span<const Argument> arguments) {
  const auto search_under = [&](std::uint64_t hash) -> Plan* {
    for (const Way& way : set_of(hash)) {
      if (way.hash == hash && way.kernel_id == kernel.id && way.plan->serves(kernel, arguments)) {
        last_of(kernel.id) = way;
        return way.plan;
      }
    }
    return nullptr;
  };
  const std::uint64_t hash = hash_of(kernel, arguments);
  if (Plan* const found = search_under(hash)) [[likely]]
    return found;
  const std::uint64_t second_hash = hash_with_ints(hash, arguments);
  return second_hash != hash ? search_under(second_hash) : nullptr;
}

}  // namespace ridgeline::runtime
