#include "ir/graph.h"

#include <utility>

#include "core/fail.h"
#include "core/tensor_impl.h"

namespace ridgeline::ir {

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

RuntimeError error_of(const Graph& graph, Check check) {
  constexpr std::string_view by_kind[] = {"integer division by zero"};
  return RuntimeError(
      fmt::format("{}: {}", graph.nodes[check.node].label, by_kind[static_cast<int>(check.kind)]));
}

}  // namespace ridgeline::ir
