#include "frontend/recording.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/fail.h"
#include "core/tensor_impl.h"
#include "ops/table.h"

namespace ridgeline::frontend {
namespace {

std::int64_t next_recording_id() {
  static std::atomic<std::int64_t> count = 0;
  return ++count;
}

}  // namespace

Recording::Recording()
    : id_(next_recording_id()), enclosing_(std::exchange(core::active_recorder, this)) {}

Recording::~Recording() { core::active_recorder = enclosing_; }

// A placeholder has no use for its strides, so they hold the recording and the value.
Tensor Recording::placeholder(ir::ValueId id) const {
  const core::Signature signature{.device = {}, .placeholder = true};
  return core::Blueprint(signature, {{0, 0}, {id_, id}}, 0).wrap(nullptr, {});
}

ir::ValueId Recording::value_of(const Argument& argument) {
  if (argument.kind() == Argument::Kind::tensors) {
    const std::span<const Tensor> items = argument.tensors();
    return value_of(
        record("prim::ListConstruct", std::vector<Argument>(items.begin(), items.end())));
  }
  if (argument.kind() != Argument::Kind::tensor) {
    return graph_.add_constant(ir::make_constant(argument));
  }
  const core::TensorImpl* const impl = core::TensorImpl::of(argument.tensor());
  if (impl == nullptr) core::fail<ValueError>("fuse: a tensor is undefined");
  if (!impl->signature.placeholder) return graph_.add_captured(argument.tensor());
  if (impl->strides()[0] != id_) {
    core::fail<RuntimeError>("fuse: a placeholder of another fuse has been kept and used here");
  }
  return static_cast<ir::ValueId>(impl->strides()[1]);
}

Tensor Recording::add_input(std::string name) {
  const ir::Type type{ir::kinds::tensor | ir::kinds::number};
  graph_.inputs.push_back({std::move(name), graph_.add_value(), type});
  return placeholder(graph_.inputs.back().value);
}

Tensor Recording::record(std::string_view name, std::span<const Argument> arguments) {
  return record(ops::find_operator(name), arguments);
}

Tensor Recording::record(ir::Overload overload, std::span<const Argument> arguments) {
  // A parameter may turn out to be a number. Numbers alone give a 0-dim tensor, as they do eagerly.
  const auto is_tensor = [](const Argument& it) { return it.kind() == Argument::Kind::tensor; };
  ir::Node node{.overload = overload,
                .arguments = {},
                .results = {},
                .keeps_numbers = std::ranges::any_of(arguments, is_tensor),
                .label = overload.name()};
  for (const Argument& argument : arguments) node.arguments.push_back(value_of(argument));
  if (overload.form == ir::Form::out)
    std::ranges::rotate(node.arguments, node.arguments.begin() + 1);
  const ir::ValueId result = graph_.add_value();
  node.results = {result};
  graph_.add_node(graph_.body, std::move(node));
  return placeholder(result);
}

std::vector<Tensor> Recording::unpack(const Tensor& list, std::int64_t length, std::string label) {
  if (length < 0 || length > ir::max_outputs) {
    core::fail<ValueError>("{}: cannot have {} results", label, length);
  }
  ir::Node node{.overload = ops::find_operator("prim::ListUnpack"),
                .arguments = {value_of(list)},
                .results = {},
                .label = std::move(label)};
  std::vector<Tensor> items;
  items.reserve(length);
  while (std::ssize(items) < length) {
    items.push_back(placeholder(node.results.emplace_back(graph_.add_value())));
  }
  graph_.add_node(graph_.body, std::move(node));
  return items;
}

ir::Graph Recording::finish(std::span<const Tensor> outputs) {
  for (const Tensor& output : outputs) graph_.body.results.push_back(value_of(output));
  return std::move(graph_);
}

}  // namespace ridgeline::frontend
