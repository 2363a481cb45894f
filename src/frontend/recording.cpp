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
  boost::container::small_vector<ops::Given, ops::max_parameters> given;
  const auto describe = [&](ir::Kinds placeholder_kinds) {
    given.clear();
    for (const Argument& it : arguments)
      given.push_back({as_placeholder(it) ? placeholder_kinds : ir::kind_of(it)});
    if (has_out) given.push_back({kinds::tensor, "out"});
    return std::span(given.data(), given.size());
  };
  // A placeholder may turn out to be a number. It counts as a bool only if nothing else fits, so
  // that `var(x, p)` takes `p` for a dimension.
  if (ops::Match match;
      overloads.try_resolve(describe(kinds::tensor | kinds::integer | kinds::floating), match))
    return match;
  return core::in_context(
      overloads.name, [&] { return overloads.resolve(describe(kinds::tensor | kinds::number)); });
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
  if (argument.kind() == Argument::Kind::tensors)
    return builder_.add_list(values_of(argument.tensors()));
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
  return record(resolve(ops::overloads_of(name, ops::Style::cpp), arguments, false), arguments,
                nullptr);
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
