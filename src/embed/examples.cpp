#include "embed/examples.h"

#include <bit>
#include <map>
#include <numeric>

#include "core/fail.h"

namespace ridgeline::embed {
namespace {

using Kind = Scalar::Kind;

/// A number that each call gives.
struct Varying {
  const std::string& name;
  Kind kind;
  const std::optional<ir::Value>& example;
};

std::vector<Varying> varying_numbers(const Lowerer& lowerer) {
  std::vector<Varying> numbers;
  for (std::size_t i = 0; i < lowerer.signature.inputs.size(); ++i) {
    const Input& input = lowerer.signature.inputs[i];
    if (const auto* const it = std::get_if<NumberInput>(&input.value))
      numbers.push_back({input.name, it->kind, lowerer.graph.inputs[i].example});
  }
  return numbers;
}

/// First a value that no operator treats apart, and then one from each class that some do.
std::vector<Scalar> candidates_for(const Varying& number, std::size_t position) {
  if (number.kind == Kind::boolean) return {true, false};
  const bool is_real = number.kind == Kind::floating;
  const auto as_its_kind = [&](Scalar it) {
    return is_real ? Scalar(it.to_double()) : it.to_int();
  };
  // Floats differ from each other, since a function may divide by their difference.
  constexpr double usual_float = 0.3;
  constexpr double float_spacing = 0.001;
  constexpr int usual_int = 19;
  std::vector<Scalar> all{
      is_real ? Scalar(usual_float + float_spacing * static_cast<double>(position)) : usual_int};
  if (number.example && (number.example->kind() & ir::kinds::number) != 0)
    all.push_back(as_its_kind(number.example->number().value));
  constexpr int greatest_special_exponent = 16;
  for (int whole = 0; whole <= greatest_special_exponent + 1; ++whole)
    all.insert(all.end(), {as_its_kind(whole), as_its_kind(-whole)});
  if (is_real) all.insert(all.end(), {0.5, -0.5, -usual_float});
  return all;
}

/// The values that a size is tried with. A kernel that wants a multiple of some number is likely to
/// take one of them.
Dims samples_of(const Size& size) {
  if (size.is_open()) return {11, 13, round_size};
  Dims samples;
  const auto power = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(size.most));
  for (const std::int64_t it : {size.most, power, size.most / 2, size.most - 1, size.least}) {
    if (it >= size.least && std::ranges::count(samples, it) == 0) samples.push_back(it);
  }
  return samples;
}

/// Tries to change one number, and then all of them.
bool find_numbers(const Lowerer& lowerer, Values& values) {
  if (lowerer.can_lower(values)) return true;
  const std::vector<Varying> numbers = varying_numbers(lowerer);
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
  Values as_traced = values;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<ir::Value>& example = numbers[i].example;
    if (example && example->kind() == ir::kind_of(numbers[i].kind))
      as_traced.numbers[i] = example->number().value;
  }
  all_changed.insert(all_changed.begin(), as_traced);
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

bool have_same_outputs(const ir::Program& a, const ir::Program& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](const auto& first, const auto& second) {
    return first.dtype == second.dtype && first.layout.sizes == second.layout.sizes;
  });
}

bool can_vary(const Lowerer& lowerer, const Values& example, std::size_t position) {
  const ir::Program program = lowerer.lower(example).program;
  const Scalar value = example.numbers[position];
  Values near = example;
  if (value.kind() == Kind::boolean) {
    near.numbers[position] = !value.to_bool();
    return lowerer.can_lower(near) && have_same_outputs(program, lowerer.lower(near).program);
  }
  return std::ranges::any_of(std::array{1, -1}, [&](int step) {
    constexpr double nudge = 0x1p-20;
    near.numbers[position] = value.is_floating_point()
                                 ? Scalar(value.to_double() * (1 + step * nudge) + step * nudge)
                                 : value.to_int() + step;
    return lowerer.accepts(program, near);
  });
}

}  // namespace

Values find_example(const Lowerer& lowerer) {
  const std::vector<Varying> numbers = varying_numbers(lowerer);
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
  constexpr std::size_t attempts = 5;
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

void fix_built_in_numbers(const ir::Graph& graph, Signature& signature) {
  const Lowerer lowerer{graph, signature};
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    Input& input = signature.inputs[i];
    const auto* const number = std::get_if<NumberInput>(&input.value);
    if (number == nullptr) continue;
    const Values example = find_example(lowerer);
    const auto position = static_cast<std::size_t>(signature.count<NumberInput>(i));
    if (can_vary(lowerer, example, position)) continue;
    const std::optional<ir::Value>& traced = graph.inputs[i].example;
    const bool is_known = traced && traced->kind() == ir::kind_of(number->kind);
    if (!number->is_implied || !is_known) {
      fail<ValueError>("the kernel's code depends on the value of {0}; give it one, as in {0}={1}",
                       input.name,
                       to_string(is_known ? traced->number().value : example.numbers[position]));
    }
    input.value = traced->number().value;
  }
}

std::vector<std::vector<Scalar>> find_variants(const Lowerer& lowerer, const Values& example) {
  constexpr std::size_t most_variants = 64;
  const std::vector<Varying> numbers = varying_numbers(lowerer);
  std::vector<std::vector<Scalar>> variants{example.numbers};
  std::vector<ir::Program> programs{lowerer.lower(example).program};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    // An index of 0 stays in range at the most sizes.
    Values from_start{example.sizes, variants[0]};
    from_start.numbers[i] = 0;
    if (numbers[i].kind == Kind::integer && lowerer.accepts(programs[0], from_start))
      variants[0] = from_start.numbers;
  }
  for (std::size_t known = 0; known < variants.size(); ++known) {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      for (const Scalar candidate : candidates_for(numbers[i], i)) {
        Values other{example.sizes, variants[known]};
        other.numbers[i] = candidate;
        const auto serves = [&](const ir::Program& it) { return lowerer.accepts(it, other); };
        if (std::ranges::any_of(programs, serves) || !lowerer.can_lower(other)) continue;
        ir::Program program = lowerer.lower(other).program;
        if (!have_same_outputs(program, programs[0])) continue;
        if (variants.size() == most_variants) {
          fail<ValueError>(
              "the kernel needs more than {} kinds of code for the values of its numbers; give {} "
              "or another a value",
              most_variants, numbers[i].name);
        }
        variants.push_back(other.numbers);
        programs.push_back(std::move(program));
      }
    }
  }
  return variants;
}

}  // namespace ridgeline::embed
