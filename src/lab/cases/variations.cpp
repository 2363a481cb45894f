#include "lab/cases/variations.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <optional>
#include <random>

#include "lab/cases/copies.h"
#include "ridgeline/threads.h"

namespace ridgeline::lab {
namespace {

/// A shorter axis may hold unlike things, such as a box's four sides or a few parameters.
constexpr std::int64_t shortest_rotated = 9;
constexpr std::int64_t corner_size = 8;

/// A declared operand that is read, and its copy. Neither view broadcasts.
struct Pair {
  Tensor source;
  Tensor target;
};

std::vector<Pair> pairs_of(const CaseContents& contents, Tensors sources, Tensors targets) {
  std::vector<Pair> pairs;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (contents.uses[i].role == Role::output || sources[i].numel() == 0) continue;
    auto& [source, target] = pairs.emplace_back(Pair{sources[i], targets[i]});
    for (std::int64_t axis = 0; axis < source.dim(); ++axis) {
      if (source.stride(axis) != 0) continue;
      source = source.slice(axis, 0, 1);
      target = target.slice(axis, 0, 1);
    }
  }
  return pairs;
}

/// The first elements along every axis but `whole`.
Tensor corner_of(Tensor tensor, std::int64_t size, std::int64_t whole = -1) {
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (axis != whole) tensor = tensor.slice(axis, 0, size);
  }
  return tensor;
}

bool is_ordered_along(const Tensor& tensor, std::int64_t axis) {
  const auto is_ordered = [axis](const Tensor& part) {
    bool rises = false;
    bool falls = false;
    for_each_pair(part.slice(axis, 0, -1), part.slice(axis, 1), [&](auto* first, auto* next) {
      const double step =
          core::load(part.dtype(), next).to_double() - core::load(part.dtype(), first).to_double();
      rises |= step > 0;
      falls |= step < 0;
    });
    return !rises || !falls;
  };
  // Most operands show in a corner that they are not.
  return is_ordered(corner_of(tensor, corner_size)) && is_ordered(tensor);
}

/// As a triangular or a banded matrix has.
bool has_corner_of_zeros(const Tensor& tensor) {
  if (tensor.dim() < 2 || tensor.size(-1) != tensor.size(-2)) return false;
  const std::int64_t size = std::min(tensor.size(-1) / 4, corner_size);
  return std::ranges::any_of(std::array{-2, -1}, [&](int far_axis) {
    bool is_zero = true;
    for_each_value(corner_of(tensor.slice(far_axis, -size), size),
                   [&](double value) { is_zero &= value == 0; });
    return is_zero;
  });
}

std::vector<std::int64_t> axes_to_rotate(const Tensor& tensor) {
  std::vector<std::int64_t> axes;
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.size(axis) >= shortest_rotated && !is_ordered_along(tensor, axis))
      axes.push_back(axis);
  }
  if (!axes.empty() && has_corner_of_zeros(tensor)) axes.clear();
  return axes;
}

/// Both have the same strides, so one order of the axes makes long runs of both.
void copy_elements(const Pair& pair) {
  std::vector<std::int64_t> order(pair.source.dim());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](std::int64_t axis) { return std::abs(pair.source.stride(axis)); });
  const std::int64_t width = itemsize(pair.source.dtype());
  for_each_run(pair.target.permute(order), pair.source.permute(order), [&](const Run& run) {
    const std::int64_t at_once = run.a_step == width ? run.length : 1;
    for (std::int64_t i = 0; i < run.length; i += at_once)
      std::memcpy(run.a + i * run.a_step, run.b + i * run.b_step, at_once * width);
  });
}

void rotate(const Pair& pair, std::span<const std::int64_t> axes) {
  if (axes.empty()) return copy_elements(pair);
  const std::int64_t axis = axes.front();
  // Far, and odd so that it is no multiple of a short period.
  const std::int64_t shift = pair.source.size(axis) * 3 / 8 | 1;
  rotate({pair.source.slice(axis, 0, -shift), pair.target.slice(axis, shift)}, axes.subspan(1));
  rotate({pair.source.slice(axis, -shift), pair.target.slice(axis, 0, shift)}, axes.subspan(1));
}

/// Changes up to `most` inner elements of a vector of integers along `axis`.
void recount(const Tensor& labels, std::int64_t axis, std::int64_t most) {
  constexpr std::int64_t most_counted = 1 << 16;
  std::map<double, std::vector<std::byte*>> places;
  const Tensor start = labels.slice(axis, 0, most_counted);
  for_each_pair(start, start, [&](std::byte* element, std::byte* /*same*/) {
    places[core::load(labels.dtype(), element).to_double()].push_back(element);
  });
  const auto [rarest, commonest] = std::ranges::minmax_element(
      places, {}, [](const auto& entry) { return entry.second.size(); });
  std::int64_t surplus = 0;
  for_each_value(labels, [&, rare = rarest->first, common = commonest->first](double value) {
    surplus += static_cast<int>(value == common) - static_cast<int>(value == rare);
  });
  // The two counts stay within their range. So equal ones, as in a permutation or in balanced
  // routing, stay equal, and a bucket of the largest size still holds each.
  const std::int64_t moved = std::clamp<std::int64_t>(
      (surplus + 1) / 2, 0, std::min(most, std::ssize(commonest->second) / 2));
  for (std::byte* const element :
       std::span(commonest->second).subspan(commonest->second.size() / 2, moved))
    std::memcpy(element, rarest->second[0], itemsize(labels.dtype()));
}

/// The rows of a matrix may have rules of their own. Fewer integers in another operand may be this
/// one's counts, or the offsets of its buckets.
bool can_recount(const Pair& pair, std::int64_t axis, std::span<const Pair> all) {
  const auto has_integers = [](const Pair& one) {
    return !is_floating_point(one.source.dtype()) && one.source.dtype() != DType::bool_;
  };
  const std::int64_t count = pair.source.numel();
  return has_integers(pair) && pair.source.size(axis) == count &&
         std::ranges::none_of(all, [&](const Pair& other) {
           return has_integers(other) && other.source.numel() < count;
         });
}

/// Whether the first line along some axis sums to 1, or has a length of 1.
bool is_normalised(const Tensor& tensor) {
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
    double sum = 0;
    double squares = 0;
    for_each_value(corner_of(tensor, 1, axis), [&](double value) {
      sum += value;
      squares += value * value;
    });
    const double error = itemsize(tensor.dtype()) < 4 ? 1e-2 : 1e-4;
    if (tensor.size(axis) > 1 && (std::abs(sum - 1) < error || std::abs(squares - 1) < error))
      return true;
  }
  return false;
}

/// Moves each magnitude towards `least`, and leaves it `share` of its distance.
struct Shrinker {
  double least = INFINITY;
  double share = 0.75;
  bool keeps_whole = true;

  void apply(DType dtype, std::byte* element) const {
    const double value = core::load(dtype, element).to_double();
    if (!(std::abs(value) > least)) return;
    const double size = least + share * (std::abs(value) - least);
    core::store(dtype, element, std::copysign(keeps_whole ? std::ceil(size) : size, value));
  }

  void apply(const Tensor& tensor) const {
    for_each_run(tensor, tensor, [&, dtype = tensor.dtype()](const Run& run) {
      parallel_for(run.length, 1 << 16, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) apply(dtype, run.a + i * run.a_step);
      });
    });
  }
};

/// Absent if this operand, one of `all`, is to keep its values.
std::optional<Shrinker> shrinker_for(const Pair& pair, std::span<const Pair> all,
                                     Shrinking shrinking) {
  const auto has_floats = [](const Pair& one) { return is_floating_point(one.source.dtype()); };
  const bool takes_integers =
      shrinking == Shrinking::anything && std::ranges::none_of(all, has_floats);
  if (shrinking == Shrinking::none || (!has_floats(pair) && !takes_integers)) return {};
  Shrinker shrinker;
  double most = 0;
  for_each_value(sample_of(pair.source), [&](double value) {
    if (value == 0 || !std::isfinite(value)) return;
    shrinker.least = std::min(shrinker.least, std::abs(value));
    most = std::max(most, std::abs(value));
    shrinker.keeps_whole &= value == std::trunc(value);
  });
  const bool has_range = shrinker.least < most;
  if (shrinking == Shrinking::floats && (!has_range || is_normalised(pair.source))) return {};
  return has_range ? shrinker
                   : Shrinker{.least = 0, .share = 0.5, .keeps_whole = !has_floats(pair)};
}

}  // namespace

std::vector<Tensor> varied(const CaseContents& contents, Variation variation) {
  std::vector<Tensor> copy = host_copy(contents.operands);
  const std::vector<Pair> pairs = pairs_of(contents, contents.operands, copy);
  for (const Pair& pair : pairs) {
    // The copy starts from the source each time, since another operand may share its memory.
    const auto axes = variation.rotates ? axes_to_rotate(pair.source) : std::vector<std::int64_t>();
    rotate(pair, axes);
    if (variation.recounts && !axes.empty() && can_recount(pair, axes[0], pairs))
      recount(pair.target, axes[0], /*most=*/pair.target.numel());
    if (const auto shrinker = shrinker_for(pair, pairs, variation.shrinking))
      shrinker->apply(pair.target);
  }
  return copy;
}

std::vector<Tensor> slightly_varied(const CaseContents& contents, Variation variation, int serial) {
  std::vector<Tensor> copy = host_copy(contents.operands);
  const std::vector<Pair> pairs = pairs_of(contents, contents.operands, copy);
  for (const Pair& pair : pairs) {
    const std::vector<std::int64_t> axes = axes_to_rotate(pair.source);
    if (axes.empty()) continue;
    const std::optional<Shrinker> shrinker = shrinker_for(pair, pairs, variation.shrinking);
    // The window leaves out the first quarter of the axis and its end.
    const std::int64_t size = pair.source.size(axes[0]);
    const std::int64_t length = std::clamp<std::int64_t>(size / 8, 3, 15);
    const std::int64_t places = size - size / 4 - length - 1;
    const std::int64_t begin = size / 4 + 1 + (size / 7 + serial) % places;
    // A symmetric matrix stays so if its columns change as its rows do.
    for (const std::int64_t axis : axes) {
      if (pair.source.size(axis) != size) continue;
      const Tensor before = axis == axes[0] ? pair.source : host_copy({&pair.target, 1})[0];
      const Tensor window = pair.target.slice(axis, begin, begin + length);
      rotate({before.slice(axis, begin, begin + length), window}, {&axis, 1});
      if (shrinker) shrinker->apply(window);
    }
    if (variation.recounts && can_recount(pair, axes[0], pairs))
      recount(pair.target, axes[0], /*most=*/1);
  }
  return copy;
}

bool is_constant(const Tensor& tensor) {
  const auto has_one_value = [first = tensor.numel() > 0
                                          ? core::load(tensor.dtype(), tensor.data()).to_double()
                                          : 0](const Tensor& part) {
    bool is_same = true;
    for_each_value(part, [&](double value) { is_same &= value == first; });
    return is_same;
  };
  return has_one_value(corner_of(tensor, corner_size)) && has_one_value(tensor);
}

std::vector<Tensor> rounded_otherwise(const CaseContents& contents, Tensors operands, int seed) {
  std::vector<Tensor> copy = host_copy(operands);
  std::mt19937 random(seed);
  for (const auto& [source, target] : pairs_of(contents, operands, copy)) {
    const DType dtype = source.dtype();
    if (!is_floating_point(dtype)) continue;
    const double unit = std::ldexp(1, 1 - ridgeline::detail::facts(dtype).digits);
    // They move towards zero, which leaves fewer domains than moving away does.
    for_each_pair(target, source, [&](std::byte* to, std::byte* from) {
      core::store(dtype, to, core::load(dtype, from).to_double() * (1 - unit * (random() % 2)));
    });
  }
  return copy;
}

}  // namespace ridgeline::lab
