#include "embed/variants.h"

#include <functional>

#include "core/fail.h"
#include "embed/examples.h"
#include "ir/queries.h"
#include "ops/lowering.h"

namespace ridgeline::embed {
namespace {

using Kind = Scalar::Kind;

bool have_same_outputs(const ir::Program& a, const ir::Program& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](const auto& first, const auto& second) {
    return first.dtype == second.dtype && first.layout.sizes == second.layout.sizes;
  });
}

/// A program's slots for a value next to the one that it was lowered for, if it takes one.
std::optional<ir::NumberSlots> slots_nearby(const Lowerer& lowerer, const ir::Program& program,
                                            Values values, std::size_t position) {
  const Scalar value = values.numbers[position];
  for (const int step : {1, -1}) {
    constexpr double nudge = 0x1p-20;
    values.numbers[position] = value.is_floating_point()
                                   ? Scalar(value.to_double() * (1 + step * nudge) + step * nudge)
                                   : value.to_int() + step;
    if (std::optional<ir::NumberSlots> slots = lowerer.slots_for(program, values)) return slots;
  }
  return std::nullopt;
}

bool can_vary(const Lowerer& lowerer, Values values, std::size_t position) {
  const ir::Program example = lowerer.lower(values).program;
  Scalar& value = values.numbers[position];
  if (value.kind() != Kind::boolean && slots_nearby(lowerer, example, values, position))
    return true;

  // The example may be a value that some operator treats apart. Then an ordinary one must reach the
  // loops, unlike the end of a slice that is merely clamped.
  value = value.kind() == Kind::boolean ? !value.to_bool() : ordinary_value(value.kind(), position);
  if (!lowerer.can_lower(values)) return false;
  const ir::Program other = lowerer.lower(values).program;
  if (!have_same_outputs(example, other) || value.kind() == Kind::boolean)
    return have_same_outputs(example, other);
  const std::optional<ir::NumberSlots> nearby = slots_nearby(lowerer, other, values, position);
  return nearby && std::ranges::any_of(used_slots(other), [&](std::int32_t slot) {
           return !(*nearby)[slot].identical(other.numbers.initial_values()[slot]);
         });
}

class VariantFinder {
 public:
  VariantFinder(const Lowerer& lowerer, const Values& example)
      : lowerer_(lowerer),
        numbers_(varying_numbers(lowerer)),
        refusals_(numbers_.size()),
        variants_{example},
        programs_{lowerer.lower(example).program} {
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      // An index of 0 stays in range at the most sizes.
      Values from_start = variants_[0];
      from_start.numbers[i] = 0;
      if (numbers_[i].kind == Kind::integer && lowerer.slots_for(programs_[0], from_start))
        variants_[0] = from_start;
    }
  }

  std::vector<std::vector<Scalar>> find(std::vector<std::string>& caveats) && {
    std::vector<std::vector<Scalar>> found;
    while (found.size() < variants_.size()) {
      const Values known = variants_[found.size()];
      found.push_back(known.numbers);
      for (std::size_t i = 0; i < numbers_.size(); ++i) {
        for (const Scalar candidate : candidates_for(numbers_[i], i))
          try_value(known, i, candidate);
      }
    }
    std::ranges::copy_if(refusals_, std::back_inserter(caveats), std::not_fn(&std::string::empty));
    return found;
  }

 private:
  void try_value(Values values, std::size_t position, Scalar value) {
    values.numbers[position] = value;
    const auto serves = [&](const ir::Program& it) {
      return lowerer_.slots_for(it, values).has_value();
    };
    if (std::ranges::any_of(programs_, serves)) return;
    std::optional<ir::Program> program;
    try {
      program = lowerer_.lower(values).program;
    } catch (const Error& error) {
      // Any other error is one that the function itself would raise.
      if (refusals_[position].empty() &&
          std::string_view(error.what()).find(ops::as_traced) != std::string_view::npos) {
        refusals_[position] =
            fmt::format("some numbers give RIDGELINE_BAD_NUMBER, as with {}={}: {}",
                        numbers_[position].name, to_string(value), error.what());
      }
    }
    if (!program || !have_same_outputs(*program, programs_[0])) return;
    constexpr std::size_t most_variants = 64;
    if (variants_.size() == most_variants) {
      fail<ValueError>(
          "the kernel needs more than {} kinds of code for the values of its numbers; give {} or "
          "another a value",
          most_variants, numbers_[position].name);
    }
    variants_.push_back(std::move(values));
    programs_.push_back(std::move(*program));
  }

  const Lowerer& lowerer_;
  std::vector<VaryingNumber> numbers_;
  std::vector<std::string> refusals_;  ///< the first for each number
  std::vector<Values> variants_;
  std::vector<ir::Program> programs_;
};

}  // namespace

void fix_built_in_numbers(const ir::Graph& graph, Signature& signature,
                          std::vector<std::string>& caveats) {
  const Lowerer lowerer{graph, signature};
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    Input& input = signature.inputs[i];
    const auto* const number = std::get_if<NumberInput>(&input.value);
    if (number == nullptr) continue;
    const Values example = find_example(lowerer);
    const auto position = static_cast<std::size_t>(signature.count<NumberInput>(i));
    if (can_vary(lowerer, example, position)) continue;
    const std::optional<Scalar> traced = varying_numbers(lowerer)[position].traced;
    const std::string value = to_string(traced.value_or(example.numbers[position]));
    if (!number->is_implied || !traced) {
      fail<ValueError>("the kernel's code depends on the value of {0}; give it one, as in {0}={1}",
                       input.name, value);
    }
    caveats.push_back(fmt::format(
        "{0} is no parameter, since the code depends on its value; describe it as {0}={1}",
        input.name, value));
    input.value = *traced;
  }
}

std::vector<std::vector<Scalar>> find_variants(const Lowerer& lowerer, const Values& example,
                                               std::vector<std::string>& caveats) {
  return VariantFinder(lowerer, example).find(caveats);
}

}  // namespace ridgeline::embed
