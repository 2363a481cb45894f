#include "graph/graph.h"

#include <utility>

#include "core/fail.h"
#include "core/tensor_impl.h"

namespace ridgeline::graph {

ValueId Graph::add_constant(Value value) {
  constants.push_back({add_value(), std::move(value)});
  return constants.back().id;
}

ValueId Graph::add_captured(const Tensor& tensor) {
  for (const auto& [id, known] : captured) {
    if (core::TensorImpl::of(known) == core::TensorImpl::of(tensor)) return id;
  }
  captured.push_back({add_value(), tensor});
  return captured.back().id;
}

void Graph::add_node(Block& block, Node node) {
  constexpr std::size_t max_nodes = 1'000'000;
  if (nodes.size() == max_nodes) {
    core::fail<ValueError>("the graph has more than {} nodes", max_nodes);
  }
  block.nodes.push_back(static_cast<std::int32_t>(nodes.size()));
  nodes.push_back(std::move(node));
}

RuntimeError zero_divisor_error(std::string_view label) {
  return RuntimeError(fmt::format("{}: integer division by zero", label));
}

Graph single_operator(Overload overload, std::size_t list_length) {
  Graph graph;
  Node node{.overload = overload, .arguments = {}, .results = {}, .label = overload.name()};
  const auto add_input = [&](std::string name, ValueId value) -> Input& {
    Input& input = graph.inputs.emplace_back();
    input.name = std::move(name);
    input.value = value;
    return input;
  };
  if (overload.form == Form::out) add_input("out", graph.add_value());
  for (const Parameter& parameter : overload.op->parameters) {
    node.arguments.push_back(graph.add_value());
    if (parameter.type != "Tensors") {
      add_input(std::string(parameter.name), node.arguments.back()).default_value =
          parameter.default_value;
      continue;
    }
    Node list{find_operator("prim::ListConstruct"), {}, {node.arguments.back()}};
    for (std::size_t i = 0; i < list_length; ++i) {
      list.arguments.push_back(graph.add_value());
      add_input(fmt::format("{}[{}]", parameter.name, i), list.arguments.back());
    }
    graph.add_node(graph.body, std::move(list));
  }
  if (overload.form == Form::out) node.arguments.push_back(graph.inputs.front().value);
  node.results = graph.body.results = {graph.add_value()};
  graph.add_node(graph.body, std::move(node));
  return graph;
}

}  // namespace ridgeline::graph
