#include "ridgeline/named_operator.h"

#include <functional>
#include <map>
#include <string>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "ops/table.h"
#include "runtime/eager.h"

namespace ridgeline {
namespace runtime {
namespace {

namespace kinds = ir::kinds;

ir::Kinds kind_of(const Argument& argument) {
  constexpr ir::Kinds by_kind[] = {kinds::none,          kinds::tensor, kinds::boolean,
                                   kinds::list,          kinds::dtype,  kinds::device,
                                   kinds::memory_format, kinds::text,   kinds::list};
  const ir::Kinds kind = by_kind[static_cast<std::size_t>(argument.kind())];
  return kind == kinds::boolean ? kind << static_cast<int>(argument.number().kind()) : kind;
}

bool accepts(const ir::Schema& op, std::span<const Argument> arguments) {
  const auto suits = [](const Argument& argument, const ir::Parameter& parameter) {
    return (kind_of(argument) & parameter.accepts) != 0;
  };
  return op.takes(arguments.size()) &&
         std::equal(arguments.begin(), arguments.end(), op.parameters.begin(), suits);
}

}  // namespace

struct Overloads {
  struct Entry {
    ir::Overload overload;
    EagerOperator eager;
    std::optional<EagerOperator> out;
    bool gives_several;
  };
  std::vector<Entry> entries;

  /// If none suits the arguments, calling the first says why.
  const Entry& choose(std::span<const Argument> arguments, bool several) const {
    const Entry* chosen = &entries.front();
    if (entries.size() > 1) {
      const auto found = std::ranges::find_if(
          entries, [&](const Entry& entry) { return accepts(*entry.overload.op, arguments); });
      if (found != entries.end()) chosen = &*found;
    }
    if (chosen->gives_several != several) [[unlikely]] {
      core::fail<TypeError>("{} has {}, so use {}", chosen->overload.name(),
                            several ? "one result" : "several results",
                            several ? "call" : "call_for_several");
    }
    return *chosen;
  }
};

}  // namespace runtime

NamedOperator::NamedOperator(std::string_view name) {
  runtime::Overloads found;
  for (const ir::Overload overload : ops::find_overloads(name)) {
    const ir::Schema& op = *overload.op;
    if (op.has(ir::trait::script_only)) continue;
    found.entries.push_back({overload, runtime::EagerOperator(overload), std::nullopt,
                             op.has(ir::trait::returns_pair) || op.has(ir::trait::returns_list)});
    if (overload.form == ir::Form::plain && op.has(ir::trait::has_out)) {
      found.entries.back().out.emplace(ir::Overload{&op, ir::Form::out});
    }
  }
  if (found.entries.empty())
    core::fail<ValueError>("{} is not an operator; see \"ridgeline ops\"", name);
  const core::Locked<std::map<std::string, runtime::Overloads>> known;
  overloads_ = &known->try_emplace(std::string(name), std::move(found)).first->second;
}

Tensor NamedOperator::call(std::span<const Argument> arguments) const {
  return overloads_->choose(arguments, false).eager.call(arguments);
}

Tensor NamedOperator::call_out(Tensor& out, std::span<const Argument> arguments) const {
  const runtime::Overloads::Entry& entry = overloads_->choose(arguments, false);
  if (!entry.out) core::fail<TypeError>("{} has no out form", entry.overload.name());
  boost::container::small_vector<Argument, 8> all{out};
  all.insert(all.end(), arguments.begin(), arguments.end());
  return out = entry.out->call({all.data(), all.size()});
}

std::vector<Tensor> NamedOperator::call_for_several(
    std::span<const Argument> arguments, std::optional<std::int64_t> expected_count) const {
  return overloads_->choose(arguments, true).eager.call_for_several(arguments, expected_count);
}

}  // namespace ridgeline
