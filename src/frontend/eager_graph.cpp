#include "frontend/eager_graph.h"

#include "core/fail.h"
#include "ops/table.h"

namespace ridgeline::frontend {

ir::Graph eager_graph(ir::Overload overload, std::size_t list_length) {
  ir::Graph graph;
  ir::Node node{.overload = overload, .arguments = {}, .results = {}, .label = overload.name()};
  const auto add_input = [&](std::string name, ir::ValueId value) -> ir::Input& {
    ir::Input& input = graph.inputs.emplace_back();
    input.name = std::move(name);
    input.value = value;
    return input;
  };
  if (overload.form == ir::Form::out) add_input("out", graph.add_value());
  for (const ir::Parameter& parameter : overload.op->parameters) {
    node.arguments.push_back(graph.add_value());
    if (parameter.type != "Tensors") {
      add_input(std::string(parameter.name), node.arguments.back()).default_value =
          parameter.default_value;
      continue;
    }
    ir::Node list{ops::find_operator("prim::ListConstruct"), {}, {node.arguments.back()}};
    for (std::size_t i = 0; i < list_length; ++i) {
      list.arguments.push_back(graph.add_value());
      add_input(fmt::format("{}[{}]", parameter.name, i), list.arguments.back());
    }
    graph.add_node(graph.body, std::move(list));
  }
  if (overload.form == ir::Form::out) node.arguments.push_back(graph.inputs.front().value);
  node.results = graph.body.results = {graph.add_value()};
  graph.add_node(graph.body, std::move(node));
  return graph;
}

}  // namespace ridgeline::frontend
