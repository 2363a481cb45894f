#include "embed/examples.h"

#include <bit>
#include <map>
#include <numeric>

#include "core/fail.h"

namespace ridgeline::embed {
namespace {

using Kind = Scalar::Kind;

/// The values that a size is tried with. A kernel that wants a multiple of some number is likely to
/// take one of them. Unnamed sizes may have to be equal, so their examples are not used.
Dims samples_of(const Size& size) {
  constexpr std::int64_t small = 11;
  const auto power = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(size.most));
  Dims wanted = size.is_open() ? Dims{small, 13, round_size}
                               : Dims{size.most, power, size.most / 2, size.most - 1, size.least};
  // A small size leaves room for a position to vary, in a table that the largest would fill.
  if (!size.name.empty() && !size.is_open())
    wanted.insert(wanted.begin(), {size.traced, std::max<std::int64_t>(size.least, 2)});
  Dims samples;
  for (const std::int64_t it : wanted) {
    if (it >= size.least && it <= size.most && std::ranges::count(samples, it) == 0)
      samples.push_back(it);
  }
  return samples;
}

/// Tries to change one number, and then all of them.
bool find_numbers(const Lowerer& lowerer, Values& values) {
  if (lowerer.can_lower(values)) return true;
  const std::vector<VaryingNumber> numbers = varying_numbers(lowerer);
  std::vector<Values> all_changed;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::vector<Scalar> candidates = candidates_for(numbers[i], i);
    all_changed.resize(std::max(all_changed.size(), candidates.size()), values);
    for (std::size_t k = 1; k < candidates.size(); ++k) {
      Values other = values;
      other.numbers[i] = all_changed[k].numbers[i] = candidates[k];
      if (lowerer.can_lower(other)) return values = other, true;
    }
  }
  for (const Values& other : all_changed) {
    if (lowerer.can_lower(other)) return values = other, true;
  }
  return false;
}

/// Splits `group`, whose sizes are equal in the example, into the least parts that can change
/// alone.
void split_group(const Lowerer& lowerer, const Values& example, std::span<const std::size_t> group,
                 std::vector<std::size_t>& same_as) {
  constexpr std::size_t most_unnamed = 14;
  if (group.size() > most_unnamed) {
    fail<ValueError>("more than {} sizes have no name; name them, as in float32[rows,4096]",
                     most_unnamed);
  }
  const Dims samples = samples_of(lowerer.signature.sizes[group[0]]);
  const auto can_change = [&](unsigned part) {
    return std::ranges::any_of(samples, [&](std::int64_t value) {
      // A size of 1 would broadcast against any other.
      if (value == example.sizes[group[0]] || value == 1) return false;
      Values other = example;
      for (std::size_t i = 0; i < group.size(); ++i) {
        if ((part >> i & 1) != 0) other.sizes[group[i]] = value;
      }
      return lowerer.can_lower(other);
    });
  };
  unsigned rest = (1U << group.size()) - 1;
  const auto take = [&](unsigned part) {
    for (std::size_t i = 0; i < group.size(); ++i) {
      if ((part >> i & 1) != 0) same_as[group[i]] = group[std::countr_zero(part)];
    }
    rest &= ~part;
  };
  for (int count = 1; 2 * count <= std::popcount(rest); ++count) {
    for (unsigned part = 1; part < rest; ++part) {
      if (std::popcount(part) == count && (part & ~rest) == 0 && can_change(part)) take(part);
    }
  }
  take(rest);
}

}  // namespace

std::vector<VaryingNumber> varying_numbers(const Lowerer& lowerer) {
  std::vector<VaryingNumber> numbers;
  for (std::size_t i = 0; i < lowerer.signature.inputs.size(); ++i) {
    const Input& input = lowerer.signature.inputs[i];
    const auto* const number = std::get_if<NumberInput>(&input.value);
    if (number == nullptr) continue;
    const std::optional<ir::Value>& example = lowerer.graph.inputs[i].example;
    const bool is_known = example && example->kind() == ir::kind_of(number->kind);
    numbers.push_back({input.name, number->kind,
                       is_known ? std::optional(example->number().value) : std::nullopt});
  }
  return numbers;
}

Scalar ordinary_value(Kind kind, std::size_t position) {
  // Floats differ from each other, since a function may divide by their difference.
  constexpr double first_float = 0.3;
  constexpr double float_spacing = 0.001;
  constexpr int whole = 19;
  return kind == Kind::floating
             ? Scalar(first_float + float_spacing * static_cast<double>(position))
             : whole;
}

std::vector<Scalar> candidates_for(const VaryingNumber& number, std::size_t position) {
  if (number.kind == Kind::boolean) return {number.traced.value_or(true), true, false};
  const bool is_real = number.kind == Kind::floating;
  const Scalar ordinary = ordinary_value(number.kind, position);
  std::vector<Scalar> all{number.traced.value_or(is_real ? ordinary : 1), ordinary};
  const auto add = [&](double size) {
    for (const double it : {size, -size})
      all.push_back(is_real ? Scalar(it + 0.0) : Scalar(it).to_int());
  };
  constexpr int greatest_special_exponent = 16;
  for (int whole = 0; whole <= greatest_special_exponent + 1; ++whole) add(whole);
  for (const double it : {0.5, 0.3, 1e-9, 1e3, 1e6}) add(it);
  return all;
}

Values find_example(const Lowerer& lowerer) {
  const std::vector<VaryingNumber> numbers = varying_numbers(lowerer);
  const auto usual_values = [&](std::size_t attempt) {
    Values values;
    for (const Size& size : lowerer.signature.sizes) {
      const Dims samples = samples_of(size);
      values.sizes.push_back(samples[std::min(attempt, samples.size() - 1)]);
    }
    for (std::size_t i = 0; i < numbers.size(); ++i)
      values.numbers.push_back(candidates_for(numbers[i], i).front());
    return values;
  };
  constexpr std::size_t attempts = 7;
  for (std::size_t attempt = 0; attempt < attempts; ++attempt) {
    if (Values values = usual_values(attempt); find_numbers(lowerer, values)) return values;
  }
  Values first = usual_values(0);
  if (first.sizes.empty()) lowerer.lower(first);
  core::in_context("with " + lowerer.signature.describe(first.sizes),
                   [&] { lowerer.lower(first); });
  return first;
}

std::vector<std::size_t> find_equal_sizes(const Lowerer& lowerer) {
  const std::vector<Size>& sizes = lowerer.signature.sizes;
  std::vector<std::size_t> same_as(sizes.size());
  std::iota(same_as.begin(), same_as.end(), 0);
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i].name.empty()) groups[{sizes[i].least, sizes[i].most}].push_back(i);
  }
  const Values example = find_example(lowerer);
  for (const auto& [range, group] : groups) split_group(lowerer, example, group, same_as);
  return same_as;
}

}  // namespace ridgeline::embed
