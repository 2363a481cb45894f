#include "frontend/recording.h"

#include <atomic>
#include <utility>

#include "core/fail.h"
#include "core/tensor_impl.h"

namespace ridgeline::frontend {
namespace {

namespace kinds = ir::kinds;

constinit std::atomic<std::int64_t> recording_count = 0;

/// What a placeholder's memory holds, in place of elements.
struct Placeholder {
  std::int64_t recording;
  ValueId value;
};

/// Null for any other argument.
const Placeholder* as_placeholder(const Argument& argument) {
  const auto* const impl = argument.kind() == Argument::Kind::tensor
                               ? detail::TensorImpl::of(argument.tensor())
                               : nullptr;
  return impl != nullptr && impl->signature.placeholder
             ? reinterpret_cast<const Placeholder*>(impl->data)
             : nullptr;
}

}  // namespace

ops::Match resolve(const ops::OverloadSet& overloads, std::span<const Argument> arguments,
                   bool has_out) {
  std::array<ops::Given, ops::max_parameters + 1> given;
  if (arguments.size() > ops::max_parameters)
    fail<TypeError>("{}: cannot take {} arguments", overloads.name, arguments.size());
  if (has_out) given[arguments.size()] = {kinds::tensor, "out"};
  const auto describe = [&](ir::Kinds placeholder_kinds) {
    for (std::size_t k = 0; k < arguments.size(); ++k)
      given[k].kinds = as_placeholder(arguments[k]) ? placeholder_kinds : ir::kind_of(arguments[k]);
    return std::span(given.data(), arguments.size() + (has_out ? 1 : 0));
  };
  // A placeholder may turn out to be a number. It counts as a bool only if nothing else fits, so
  // that `var(x, p)` takes `p` for a dimension.
  ops::Match match;
  if (!overloads.try_resolve(describe(kinds::tensor | kinds::integer | kinds::floating), match))
    match = core::in_context(
        overloads.name, [&] { return overloads.resolve(describe(kinds::tensor | kinds::number)); });
  return match;
}

Recording::Recording()
    : id_(++recording_count), enclosing_(std::exchange(core::active_recorder, this)) {}

Recording::~Recording() { core::active_recorder = enclosing_; }

Tensor Recording::placeholder(ValueId id) const {
  Tensor tensor =
      core::Blueprint({.device = {}, .placeholder = true}, {}, sizeof(Placeholder)).allocate();
  new (detail::TensorImpl::of(tensor)->data) Placeholder{id_, id};
  return tensor;
}

ValueId Recording::value_of(const Argument& argument) {
  if (const Placeholder* const it = as_placeholder(argument)) {
    if (it->recording == id_) return it->value;
    fail<RuntimeError>("fuse: a placeholder of another fuse has been kept and used here");
  }
  if (argument.kind() == Argument::Kind::tensors) {
    ValueIds items;
    for (const Tensor& item : argument.tensors())
      items.push_back(value_of(item.defined() ? Argument(item) : Argument()));
    return builder_.add_list(std::move(items));
  }
  if (argument.kind() != Argument::Kind::tensor)
    return builder_.add_constant(ir::make_constant(argument));
  if (!argument.tensor().defined()) fail<ValueError>("fuse: a tensor is undefined");
  return builder_.add_captured(argument.tensor());
}

Tensor Recording::add_input(std::string name) {
  return placeholder(
      builder_.add_input({.name = std::move(name), .type = {kinds::tensor | kinds::number}}));
}

Tensor Recording::record(std::string_view name, std::span<const Argument> arguments) {
  return record(resolve(ops::overloads_of(name), arguments, false), arguments, nullptr);
}

Tensor Recording::record(const ops::Match& match, std::span<const Argument> arguments,
                         const Tensor* out) {
  ValueIds given = values_of(arguments);
  if (out != nullptr) given.push_back(value_of(*out));
  // Inputs that turn out to be numbers give a number. Literals alone give a 0-dim tensor, as
  // eagerly.
  const bool keeps_numbers =
      std::ranges::count(arguments, Argument::Kind::tensor, &Argument::kind) > 0;
  return placeholder(builder_.add_call(match, given, {.keeps_numbers = keeps_numbers})[0]);
}

std::vector<Tensor> Recording::unpack(const Tensor& list, std::size_t length, std::string label) {
  std::vector<Tensor> items;
  for (const ValueId id : builder_.unpack(value_of(list), length, std::move(label)))
    items.push_back(placeholder(id));
  return items;
}

}  // namespace ridgeline::frontend
