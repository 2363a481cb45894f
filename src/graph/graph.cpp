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

Graph single_operator(Overload overload) {
  Graph graph;
  Node node{.overload = overload, .arguments = {}, .results = {}, .label = overload.name()};
  if (overload.form == Form::out) graph.inputs.push_back({"out", graph.add_value()});
  for (const Parameter& parameter : overload.op->parameters) {
    node.arguments.push_back(graph.add_value());
    graph.inputs.push_back({.name = std::string(parameter.name),
                            .value = node.arguments.back(),
                            .default_value = parameter.default_value});
  }
  if (overload.form == Form::out) node.arguments.push_back(graph.inputs.front().value);
  node.results = graph.body.results = {graph.add_value()};
  graph.add_node(graph.body, std::move(node));
  return graph;
}

}  // namespace ridgeline::graph
