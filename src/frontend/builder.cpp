#include "frontend/builder.h"

#include <utility>

#include "core/debug.h"
#include "core/fail.h"
#include "core/tensor_impl.h"
#include "ir/verify.h"

namespace ridgeline::frontend {

ValueId GraphBuilder::add_input(ir::Input input, const Argument& example) {
  input.value = graph_.value_count++;
  graph_.inputs.push_back(std::move(input));
  if (lowering_) lowering_->bind_last_input(example);
  return graph_.inputs.back().value;
}

ValueId GraphBuilder::add_constant(ir::Value value) {
  graph_.constants.push_back({graph_.value_count, std::move(value)});
  return graph_.value_count++;
}

ValueId GraphBuilder::add_captured(const Tensor& tensor) {
  const auto [known, is_new] =
      captured_.try_emplace(detail::TensorImpl::of(tensor), graph_.value_count);
  if (is_new) graph_.captured.push_back({graph_.value_count++, tensor});
  return known->second;
}

ValueIds GraphBuilder::add_node(ir::Node node, std::size_t result_count) {
  constexpr std::int32_t max_nodes = 1'000'000;
  const auto position = static_cast<std::int32_t>(graph_.nodes.size());
  if (position == max_nodes) fail<ValueError>("the graph has more than {} nodes", max_nodes);
  while (node.results.size() < result_count) node.results.push_back(graph_.value_count++);
  if (lowering_) lowering_->run(node, position);
  open_.nodes.push_back(position);
  return graph_.nodes.emplace_back(std::move(node)).results;
}

ValueIds GraphBuilder::add_call(ir::Overload overload, ValueIds arguments, NodeOptions options) {
  std::string label = options.label.empty() ? overload.name() : std::move(options.label);
  return add_node({ir::OperatorCall{overload, options.keeps_numbers},
                   std::move(arguments),
                   {},
                   std::move(label)},
                  options.result_count);
}

ValueIds GraphBuilder::add_call(const ops::Match& match, const ValueIds& given,
                                NodeOptions options) {
  const ir::Schema& op = *match.overload().op;
  ValueIds arguments;
  for (std::size_t i = 0; i < match.count; ++i) {
    arguments.push_back(match.is_given(i) ? given[match.source[i]]
                                          : add_constant(*op.parameters[i].default_value));
  }
  if (op.variadic)
    arguments.insert(arguments.end(), given.begin() + std::ssize(arguments), given.end());
  if (match.out) arguments.push_back(given[*match.out]);
  return add_call(match.overload(), std::move(arguments), std::move(options));
}

ValueId GraphBuilder::add_list(ValueIds items) {
  return add_call(ops::only_overload("prim::ListConstruct"), std::move(items))[0];
}

ValueIds GraphBuilder::unpack(ValueId list, std::size_t length, std::string label) {
  if (length > ir::max_outputs)
    fail<ValueError>("{}: cannot have {} results", label, static_cast<std::int64_t>(length));
  return add_call(ops::only_overload("prim::ListUnpack"), {list}, {std::move(label), length});
}

ValueIds GraphBuilder::add_branch(ValueId condition, std::string label,
                                  const std::function<ValueIds(std::size_t)>& build_arm) {
  ir::Branch branch;
  for (std::size_t arm = 0; arm < 2; ++arm) {
    ir::Sequence enclosing = std::exchange(open_, {});
    open_.results = build_arm(arm);
    branch.arms.push_back(std::exchange(open_, std::move(enclosing)));
  }
  const std::size_t result_count = branch.arms[0].results.size();
  return add_node({std::move(branch), {condition}, {}, std::move(label)}, result_count);
}

ValueIds GraphBuilder::add_graph(const ir::Graph& other, const ValueIds& inputs) {
  ValueIds ours(other.value_count);
  const auto translate = [&](ValueIds ids) {
    for (ValueId& id : ids) id = ours[id];
    return ids;
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) ours[other.inputs[i].value] = inputs[i];
  for (const auto& [id, value] : other.constants) ours[id] = add_constant(value);
  for (const auto& [id, tensor] : other.captured) ours[id] = add_captured(tensor);
  for (const std::int32_t position : other.main.nodes) {
    const ir::Node& node = other.nodes[position];
    const ValueIds results = add_node(
        {std::get<ir::OperatorCall>(node.operation), translate(node.arguments), {}, node.label},
        node.results.size());
    for (std::size_t i = 0; i < results.size(); ++i) ours[node.results[i]] = results[i];
  }
  return translate(other.main.results);
}

ir::Graph GraphBuilder::finish(ValueIds outputs) {
  graph_.main = {std::move(open_.nodes), std::move(outputs)};
  lowering_.reset();
  if (core::debug().verify) verify(graph_);
  return std::move(graph_);
}

ir::Graph eager_graph(ir::Overload overload, std::size_t list_length) {
  GraphBuilder builder;
  const auto add_input = [&](std::string_view name,
                             const std::optional<ir::Value>& default_value = {}) {
    ir::Input input;
    input.name = name;
    input.default_value = default_value;
    return builder.add_input(std::move(input));
  };
  ValueIds arguments;
  if (overload.form == ir::Form::out) arguments.push_back(add_input("out"));
  for (std::size_t i = 0; i < overload.op->parameters.size(); ++i) {
    const ir::Parameter& parameter = overload.op->parameters[i];
    if (i != overload.op->spread_list) {
      arguments.push_back(add_input(parameter.name, parameter.default_value));
      continue;
    }
    ValueIds items;
    while (items.size() < list_length)
      items.push_back(add_input(fmt::format("{}[{}]", parameter.name, items.size())));
    arguments.push_back(builder.add_list(std::move(items)));
  }
  if (overload.form == ir::Form::out) std::ranges::rotate(arguments, arguments.begin() + 1);
  return builder.finish(builder.add_call(overload, std::move(arguments)));
}

}  // namespace ridgeline::frontend
