#include "lab/running/calls.h"

#include <algorithm>
#include <cmath>

#include "lab/cases/copies.h"
#include "lab/statistics.h"
#include "lab/timing/threads.h"
#include "lab/timing/time_loop.h"

namespace ridgeline::lab {
namespace {

/// The median ratio of two times, if the first is the longer by `factor` and by `seconds` in nearly
/// every pair, or else the shorter. Most callers' pairs are alike, and they pay for two.
std::optional<double> steady_ratio(const std::function<std::pair<double, double>(int)>& time_pair,
                                   double factor, double seconds) {
  constexpr int pairs = 9;
  std::vector<double> ratios;
  int not_longer = 0;
  int not_shorter = 0;
  for (int pair = 0; pair < pairs; ++pair) {
    const auto [first, second] = time_pair(pair);
    ratios.push_back(first / second);
    not_longer += first <= factor * second + seconds;
    not_shorter += second <= factor * first + seconds;
    if (std::min(not_longer, not_shorter) >= 2) return {};
  }
  return median(ratios);
}

}  // namespace

bool times_single_calls(const CaseContents& contents) {
  return contents.before_each_call || contents.device() != Device{};
}

Clock& clock_for(const CaseContents& contents, Clock* given) {
  if (contents.device() != Device{}) return gpu_clock(contents.device());
  return given != nullptr ? *given : wall_clock();
}

double time_calls(const CaseContents& contents, const Loop& loop, const detail::Rotation& rotation,
                  std::int64_t count, Clock* clock) {
  const std::int64_t at_once = times_single_calls(contents) ? 1 : count;
  return time_loop(clock_for(contents, clock), count, at_once, loop, [&] {
    if (contents.before_each_call) contents.before_each_call(rotation.copies[rotation.next]);
  });
}

/// Afterwards the copy that was called is the workspace's checked one.
double ValueTimer::time_on(Tensors values) const {
  const detail::Rotation& rotation = workspace_.rotation();
  // A rotation moves on, and must leave the declared values in the copy behind it.
  if (rotation.copies.size() > 1) workspace_.load(contents_.operands);
  workspace_.load(values, rotation.copies[rotation.next]);
  wait_for_idle_threads();
  return std::max(time_loop(clock_, 1, 1, loop_, [] {}), 1e-9);
}

std::optional<double> ValueTimer::gain_from_repeating(Variation variation) const {
  const auto time_pair = [&](int pair) {
    const double when_new = time_on(slightly_varied(contents_, variation, 1 + pair));
    return std::pair(when_new, time_on(slightly_varied(contents_, variation, 1 + pair)));
  };
  const std::optional<double> ratio = steady_ratio(time_pair, /*factor=*/2, /*seconds=*/1e-6);
  workspace_.load(contents_.operands);
  return ratio > 1 ? ratio : std::nullopt;
}

ValueTimer::Wear ValueTimer::wear() const {
  const std::vector<Tensor> worn = host_copy(workspace_.operands());
  const auto are_same = [&](Tensors some, Tensors others) {
    return std::ranges::equal(contents_.read(some), contents_.read(others), have_same_bytes);
  };
  if (are_same(worn, contents_.operands)) return {};
  const std::vector<Tensor> declared = host_copy(contents_.operands);
  const auto time_pair = [&](int /*pair*/) {
    const double on_declared = time_on(declared);
    return std::pair(on_declared, time_on(worn));
  };
  Wear found{steady_ratio(time_pair, /*factor=*/1.15, /*seconds=*/0.2e-6)};
  found.is_settled = are_same(host_copy(workspace_.operands()), worn);
  workspace_.load(contents_.operands);
  return found;
}

}  // namespace ridgeline::lab
