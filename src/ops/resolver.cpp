#include "ops/resolver.h"

#include <bit>
#include <map>

#include "core/fail.h"
#include "core/fork_safe.h"

namespace ridgeline::ops {
namespace {

bool is_offered(const ir::Schema& op, Style style) {
  if (style == Style::script) return true;
  if (op.variadic || op.has(is_internal)) return !op.variadic && style == Style::internal;
  return style != Style::method || op.operand_count() > 0;
}

Signature signature_of(Overload overload, Style style) {
  const std::vector<ir::Parameter>& parameters = overload.op->parameters;
  ensure(parameters.size() <= max_parameters, "an operator to have at most 12 parameters");
  const bool is_python = style != Style::cpp && style != Style::script;
  Signature signature{overload};
  signature.takes_out =
      style != Style::method && overload.form == Form::plain && overload.op->has(has_out);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    ir::Kinds& accepts = signature.accepts[i] = parameters[i].accepts;
    if (is_python && accepts != kinds::any &&
        (accepts & (kinds::dtype | kinds::memory_format)) != 0)
      accepts &= ~kinds::integer;
    if (!parameters[i].default_value) signature.required = (2U << i) - 1;
    if (is_python && parameters[i].keyword_only) continue;
    const bool is_self = style == Style::method && parameters[i].name == "input";
    signature.positional.insert(is_self ? signature.positional.begin() : signature.positional.end(),
                                i);
  }
  if (overload.form == Form::in_place) signature.accepts[0] &= kinds::tensor;
  return signature;
}

auto rank_of(const Signature* signature) {
  const ir::Schema& op = *signature->overload.op;
  int kinds_taken = 0;
  for (const ir::Kinds accepts : signature->accepts) kinds_taken += std::popcount(accepts);
  return std::tuple(op.parameters.size() + (signature->ends_with_out ? 1 : 0), op.has(is_internal),
                    kinds_taken, op.signature);
}

/// Why a signature does not fit, and the argument or the parameter at fault.
struct Misfit {
  enum Cause : std::uint8_t {
    none,
    too_many,
    unknown,
    twice,
    wrong_kind,
    wrong_out,
    missing
  } cause;
  std::size_t argument = 0;
  std::size_t parameter = 0;
};

[[gnu::always_inline]] inline Misfit fit(const Signature& signature, std::span<const Given> given,
                                         Match& match) {
  const ir::Schema& op = *signature.overload.op;
  const std::span<const std::uint8_t> positional = signature.positional;
  // These are locals, since each store to `match.source` would force its neighbours to be reloaded.
  std::uint32_t placed = 0;
  std::size_t count = 0;
  match.out.reset();
  for (std::size_t k = 0; k < given.size(); ++k) {
    const auto& [kinds, keyword] = given[k];  // A copy would stall on the narrower stores to it.
    const bool has_keyword = given[k].has_keyword();
    std::size_t parameter = 0;
    if (has_keyword ? signature.takes_out && keyword == "out"
                    : signature.ends_with_out && k + 1 == given.size()) [[unlikely]] {
      if (kinds == kinds::none && has_keyword) continue;
      if ((kinds & kinds::tensor) == 0) return {Misfit::wrong_out, k};
      match.out = k;
      continue;
    }
    if (has_keyword) {
      parameter = op.position_of(keyword);
      if (parameter == op.parameters.size()) return {Misfit::unknown, k};
      if ((placed >> parameter & 1) != 0) return {Misfit::twice, k, parameter};
    } else if (k < positional.size()) [[likely]] {
      parameter = positional[k];
    } else if (op.variadic) {
      break;
    } else {
      return {Misfit::too_many, k};
    }
    if ((kinds & signature.accepts[parameter]) == 0) return {Misfit::wrong_kind, k, parameter};
    placed |= 1U << parameter;
    count = std::max(count, parameter + 1);
    match.source[parameter] = static_cast<std::uint8_t>(k);
  }
  if ((signature.required & ~placed) != 0)
    return {Misfit::missing, 0, static_cast<std::size_t>(std::countr_one(placed))};
  match.signature = &signature;
  match.count = count;
  match.placed = placed;
  return {Misfit::none};
}

std::string objection(const Signature& signature, std::span<const Given> given,
                      const OverloadSet::Describe& describe) {
  Match unused{};
  const auto [cause, k, parameter] = fit(signature, given, unused);
  const auto name = [&, parameter = parameter] {
    return signature.overload.op->parameters[parameter].name;
  };
  const auto actual = [&, k = k] { return describe ? describe(k) : ir::describe(given[k].kinds); };
  switch (cause) {
    case Misfit::too_many:
      return fmt::format("takes at most {} positional arguments, but was given {}",
                         signature.positional.size(),
                         std::ranges::count(given, false, &Given::has_keyword));
    case Misfit::unknown:
      return fmt::format("has no parameter {}", given[k].keyword);
    case Misfit::twice:
      return fmt::format("{} was given twice", name());
    case Misfit::wrong_kind:
      return fmt::format("{} must be {}, but is {}", name(),
                         ir::describe(signature.accepts[parameter]), actual());
    case Misfit::wrong_out:
      return fmt::format("out must be a Tensor, but is {}", actual());
    default:
      return fmt::format("{} is missing", name());
  }
}

}  // namespace

OverloadSet::OverloadSet(std::string name, Style style, std::span<const Overload> overloads)
    : name(std::move(name)), style(style) {
  for (const Overload overload : overloads) {
    signatures.push_back(signature_of(overload, style));
    if (style != Style::script || !signatures.back().takes_out) continue;
    signatures.push_back(signatures.back());
    signatures.back().ends_with_out = true;
  }
  for (const Signature& signature : signatures) ranked_.push_back(&signature);
  std::ranges::sort(ranked_, {}, rank_of);
}

bool OverloadSet::try_resolve(std::span<const Given> given, Match& match) const {
  for (const Signature* const signature : ranked_) {
    if (fit(*signature, given, match).cause == Misfit::none) return true;
  }
  return false;
}

void OverloadSet::refuse(std::span<const Given> given, const Describe& describe) const {
  if (signatures.front().overload.op == signatures.back().overload.op) {
    fail<TypeError>("{}", objection(signatures.front(), given, describe));
  }
  std::string text;
  for (const Signature& it : signatures) {
    if (!it.ends_with_out)
      text += fmt::format("\n  {}: {}", it.overload.op->signature, objection(it, given, describe));
  }
  fail<TypeError>("the arguments fit none of its forms:{}", text);
}

Match OverloadSet::resolve(std::span<const Given> given, const Describe& describe) const {
  Match match{};
  if (!try_resolve(given, match)) refuse(given, describe);
  return match;
}

const OverloadSet* find_overloads(std::string_view name, Style style) try {
  const core::Locked<std::map<std::pair<std::string, Style>, OverloadSet>> known;
  const std::pair key(std::string(name), style);
  if (const auto found = known->find(key); found != known->end()) return &found->second;
  std::vector<Overload> overloads = overloads_named(name);
  std::erase_if(overloads, [&](Overload it) { return !is_offered(*it.op, style); });
  return overloads.empty() ? nullptr
                           : &known->try_emplace(key, key.first, style, overloads).first->second;
} catch (const std::bad_alloc&) {
  throw MemoryError("out of memory");
}

const OverloadSet& overloads_of(std::string_view name, Style style) {
  const OverloadSet* const found = find_overloads(name, style);
  if (found == nullptr) fail<ValueError>("{} is not an operator; see \"ridgeline ops\"", name);
  return *found;
}

Overload only_overload(std::string_view name, Style style) {
  const std::vector<Signature>& all = overloads_of(name, style).signatures;
  if (all.front().overload.op != all.back().overload.op)
    fail<ValueError>("{} has several forms", name);
  return all.front().overload;
}

}  // namespace ridgeline::ops
