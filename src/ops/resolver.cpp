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
  const bool is_python = style == Style::function || style == Style::method;
  Signature signature{overload};
  signature.takes_out =
      style != Style::method && overload.form == Form::plain && overload.op->has(has_out);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    ir::Kinds& accepts = signature.accepts[i] = parameters[i].accepts;
    if (style != Style::script && accepts != kinds::any &&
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
                    op.spread_list.has_value(), kinds_taken, op.signature);
}

/// Whether the signature takes these arguments. If not, `objection` gets the reason, unless it
/// is null.
bool fit(const Signature& signature, std::span<const Given> given, Match& match,
         std::string* objection = nullptr, const OverloadSet::Describe& describe = {}) {
  const auto refuse = [&](std::string_view format, const auto&... values) {
    if (objection != nullptr) *objection = fmt::format(fmt::runtime(format), values...);
    return false;
  };
  const auto refuse_kind = [&](std::string_view name, ir::Kinds wanted, std::size_t k) {
    return objection != nullptr && refuse("{} must be {}, but is {}", name, ir::describe(wanted),
                                          describe ? describe(k) : ir::describe(given[k].kinds));
  };
  const ir::Schema& op = *signature.overload.op;
  match = {&signature, 0, 0, {}, {}};
  for (std::size_t k = 0; k < given.size(); ++k) {
    const auto& [kinds, keyword] = given[k];
    const bool has_keyword = given[k].has_keyword();
    if (has_keyword ? signature.takes_out && keyword == "out"
                    : signature.ends_with_out && k + 1 == given.size()) {
      if (kinds == kinds::none && has_keyword) continue;
      if ((kinds & kinds::tensor) == 0) return refuse_kind("out", kinds::tensor, k);
      match.out = k;
      continue;
    }
    if (!has_keyword && k >= signature.positional.size()) {
      if (op.variadic) break;
      return refuse("takes at most {} positional arguments, but was given {}",
                    signature.positional.size(),
                    std::ranges::count(given, false, &Given::has_keyword));
    }
    const std::size_t parameter = has_keyword ? op.position_of(keyword) : signature.positional[k];
    if (parameter == op.parameters.size()) return refuse("has no parameter {}", keyword);
    if (match.is_given(parameter)) return refuse("{} was given twice", keyword);
    if ((kinds & signature.accepts[parameter]) == 0) {
      return refuse_kind(op.parameters[parameter].name, signature.accepts[parameter], k);
    }
    match.placed |= 1U << parameter;
    match.count = std::max(match.count, parameter + 1);
    match.source[parameter] = static_cast<std::uint8_t>(k);
  }
  return (signature.required & ~match.placed) == 0 ||
         refuse("{} is missing", op.parameters[std::countr_one(match.placed)].name);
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

[[gnu::flatten]] bool OverloadSet::try_resolve(std::span<const Given> given, Match& match) const {
  return std::ranges::any_of(ranked_, [&](const Signature* it) { return fit(*it, given, match); });
}

Match OverloadSet::resolve(std::span<const Given> given, const Describe& describe) const {
  Match match{};
  if (try_resolve(given, match)) return match;
  std::string objections;
  for (const Signature& it : signatures) {
    std::string objection;
    fit(it, given, match, &objection, describe);
    if (signatures.front().overload.op == signatures.back().overload.op) throw TypeError(objection);
    if (!it.ends_with_out)
      objections += fmt::format("\n  {}: {}", it.overload.op->signature, objection);
  }
  fail<TypeError>("the arguments fit none of its forms:{}", objections);
}

const OverloadSet* find_overloads(std::string_view name, Style style) {
  return core::translating_bad_alloc([&]() -> const OverloadSet* {
    const core::Locked<std::map<std::pair<std::string, Style>, OverloadSet>> known;
    const std::pair key(std::string(name), style);
    if (const auto found = known->find(key); found != known->end()) return &found->second;
    std::vector<Overload> overloads = overloads_named(name);
    std::erase_if(overloads, [&](Overload it) { return !is_offered(*it.op, style); });
    if (overloads.empty()) return nullptr;
    return &known->try_emplace(key, key.first, style, overloads).first->second;
  });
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
