// What deferring has cost and saved in one call.
//
// These are estimates in nanoseconds, and no clock is read, so that the same call takes the same
// path each time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace ridgeline::python::jit {

enum class Cost : std::int64_t { event = 50, object = 60, operation = 300, kernel = 3000 };
/// What only a call with new layouts or numbers pays.
enum class FirstCost : std::int64_t { outline = 15'000, plan = 80'000, translation = 300'000 };

class Budget {
 public:
  void spend(Cost cost, std::int64_t times = 1) {
    balance_ -= static_cast<std::int64_t>(cost) * times;
  }
  /// It is free at first, so that what a call defers does not depend on what is cached. A loop that
  /// keeps planning for the same `subject` pays for it.
  void spend(FirstCost cost, const void* subject) {
    first_costs_ += static_cast<std::int64_t>(cost);
    if (++first_counts_[subject] > free_first_costs) balance_ -= static_cast<std::int64_t>(cost);
  }

  /// A function of large arrays may run much Python before it comes to them.
  void add_argument(std::int64_t bytes) { allowance_ += bytes / argument_bytes_per_unit; }
  /// For an operation for which NumPy would move `bytes`.
  void add_saving(std::int64_t bytes, bool joins_other_work) {
    balance_ += bytes / (joins_other_work ? joined_bytes_per_unit : lone_bytes_per_unit);
  }

  /// If so, the rest of the call is left to NumPy.
  bool is_spent() const { return balance_ + allowance_ < 0; }
  /// How many objects a search for aliases may visit. It leaves half, for the call's other arrays.
  std::int64_t searchable_objects() const {
    return std::min(balance_ + allowance_, allowance_) / 2 /
           static_cast<std::int64_t>(Cost::object);
  }
  /// Whether the call met new layouts or numbers, and was the slower for that.
  bool has_lost_by_planning() const { return first_costs_ > std::max<std::int64_t>(balance_, 0); }

 private:
  static constexpr std::int64_t argument_bytes_per_unit = 64;
  static constexpr std::int64_t joined_bytes_per_unit = 32;
  /// An operation by itself gains only by our threads.
  static constexpr std::int64_t lone_bytes_per_unit = 512;
  static constexpr int free_first_costs = 24;

  std::int64_t allowance_ = 150'000;
  std::int64_t balance_ = 0;
  std::int64_t first_costs_ = 0;
  std::map<const void*, int> first_counts_;
};

}  // namespace ridgeline::python::jit
