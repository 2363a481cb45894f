#include "lab/fuzzer/parameters.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace ridgeline::lab {
namespace {

using Parameters = std::span<const FuzzedParameter>;

double total_probability(const Weighted& choices) {
  double total = 0;
  for (const Choice& choice : choices) total += choice.probability;
  return total;
}

bool are_integers(Scalar low, Scalar high) {
  return !low.is_floating_point() && !high.is_floating_point();
}

void check_bounds(Scalar low, Scalar high) {
  const double width = high.to_double() - low.to_double();
  if (are_integers(low, high) ? low.to_int() > high.to_int() : !std::isfinite(width) || width < 0) {
    fail<ValueError>("{} to {} is not a range", to_string(low), to_string(high));
  }
}

void check(const Uniform& range, Parameters /*all*/) { check_bounds(range.low, range.high); }

void check(const LogUniform& range, Parameters /*all*/) {
  check_bounds(range.low, range.high);
  if (range.low.to_double() <= 0 || range.high.to_double() > 0x1p62) {
    fail<ValueError>("log-uniform bounds must be above 0 and at most 2^62, not {} and {}",
                     to_string(range.low), to_string(range.high));
  }
}

void check(const Weighted& choices, Parameters all) {
  for (const Choice& choice : choices) {
    if (choice.probability < 0) fail<ValueError>("probability {} is negative", choice.probability);
    if (const auto* alias = std::get_if<ParameterAlias>(&choice.value)) {
      index_of(all, alias->alias_to);
    }
  }
  const double total = total_probability(choices);
  if (!(std::abs(total - 1) <= 1e-5)) fail<ValueError>("probabilities add up to {}, not 1", total);
}

ParameterDraw draw(const Uniform& range, RandomState& random) {
  if (!are_integers(range.low, range.high)) {
    return random.real(range.low.to_double(), range.high.to_double());
  }
  const auto low = static_cast<std::uint64_t>(range.low.to_int());
  const auto high = static_cast<std::uint64_t>(range.high.to_int());
  return static_cast<std::int64_t>(low + random.up_to(high - low));
}

ParameterDraw draw(const LogUniform& range, RandomState& random) {
  const auto exactly = [](Scalar bound) {
    return bound.is_floating_point() ? ParameterDraw(bound.to_double()) : bound.to_int();
  };
  const double low = range.low.to_double();
  const double high = range.high.to_double();
  const double value = std::trunc(std::pow(2.0, random.real(std::log2(low), std::log2(high))));
  if (value < low) return exactly(range.low);
  if (value > high) return exactly(range.high);
  return static_cast<std::int64_t>(value);
}

ParameterDraw draw(const Weighted& choices, RandomState& random) {
  const double total = total_probability(choices);
  const double u = random.real();
  double sum = 0;
  for (const Choice& choice : choices) {
    sum += choice.probability;
    if (sum / total > u) return choice.value;
  }
  return choices.back().value;
}

}  // namespace

std::size_t index_of(Parameters parameters, std::string_view name) {
  const auto found = std::ranges::find(parameters, name, &FuzzedParameter::name);
  if (found == parameters.end()) fail<ValueError>("no parameter is named \"{}\"", name);
  return found - parameters.begin();
}

void check_parameters(Parameters parameters) {
  for (const FuzzedParameter& parameter : parameters) {
    core::in_context(fmt::format("parameter \"{}\"", parameter.name), [&] {
      std::visit([&](const auto& kind) { check(kind, parameters); }, parameter.distribution);
    });
  }
}

ParameterDraw sample(const FuzzedParameter& parameter, RandomState& random) {
  return std::visit([&](const auto& kind) { return draw(kind, random); }, parameter.distribution);
}

ParameterValues resolve_aliases(Parameters parameters, std::span<const ParameterDraw> draws) {
  ParameterValues values;
  values.items.reserve(draws.size());
  for (std::size_t i = 0; i < draws.size(); ++i) {
    const std::string& name = parameters[i].name;
    const ParameterDraw* source = &draws[i];
    for (std::size_t hops = 0; std::holds_alternative<ParameterAlias>(*source); ++hops) {
      if (hops == draws.size()) fail<ValueError>("the aliases of \"{}\" form a cycle", name);
      source = &draws[index_of(parameters, std::get<ParameterAlias>(*source).alias_to)];
    }
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (!std::is_same_v<T, ParameterAlias>) values.items.emplace_back(name, value);
        },
        *source);
  }
  return values;
}

const ParameterValue& ParameterValues::at(std::string_view name) const {
  for (const auto& [key, value] : items) {
    if (key == name) return value;
  }
  fail<ValueError>("no parameter is named \"{}\"", name);
}

std::int64_t ParameterValues::integer(std::string_view name) const {
  const ParameterValue& value = at(name);
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  fail<TypeError>("parameter \"{}\" is {}, not an integer", name,
                  std::holds_alternative<double>(value) ? "a real number" : "text");
}

}  // namespace ridgeline::lab
