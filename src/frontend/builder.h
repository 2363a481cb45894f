// The one way to make a graph: for eager calls, both `fuse`s, TorchScript and pickles.
#pragma once

#include <unordered_map>

#include "ops/lowering.h"
#include "ops/resolver.h"

namespace ridgeline::frontend {

using ir::ValueId;
using ValueIds = std::vector<ValueId>;

struct NodeOptions {
  std::string label{};  ///< starts the node's errors; its operator's name if this is empty
  std::size_t result_count = 1;
  bool keeps_numbers = false;  ///< see ir::OperatorCall
};

class GraphBuilder {
 public:
  GraphBuilder() = default;
  GraphBuilder(const GraphBuilder&) = delete;

  /// From now on, lowers each node as it is added, and adds none that fails. Call it first.
  const ops::Lowering& lower_while_building() {
    return lowering_.emplace(graph_, std::span<Argument>());
  }

  /// Sets `input.value`. The example counts only after `lower_while_building`.
  ValueId add_input(ir::Input input, const Argument& example = {});
  ValueId add_constant(ir::Value value);
  /// The graph keeps the tensor, and reads it afresh in each call.
  ValueId add_captured(const Tensor& tensor);

  /// `arguments` are in the order of the parameters, and `out` is last.
  ValueIds add_call(ir::Overload overload, ValueIds arguments, NodeOptions options = {});
  /// `given` are the arguments as they were resolved.
  ValueIds add_call(const ops::Match& match, const ValueIds& given, NodeOptions options = {});
  ValueId add_list(ValueIds items);
  /// A call in which the list has another length fails, with an error that starts with `label`.
  ValueIds unpack(ValueId list, std::size_t length, std::string label);

  /// `build_arm(0)` adds the nodes for a true condition and gives their results, and `build_arm(1)`
  /// does so for a false one.
  ValueIds add_branch(ValueId condition, std::string label,
                      const std::function<ValueIds(std::size_t)>& build_arm);

  /// Adds the nodes of another graph, which has no branch, and gives its outputs.
  ValueIds add_graph(const ir::Graph& other, const ValueIds& inputs);

  const ir::Graph& graph() const { return graph_; }
  /// Nothing may be added afterwards.
  ir::Graph finish(ValueIds outputs);

 private:
  ValueIds add_node(ir::Node node, std::size_t result_count);

  ir::Graph graph_;
  ir::Sequence open_;  ///< the graph's own nodes, or those of the arm being built
  std::unordered_map<const void*, ValueId> captured_;
  std::optional<ops::Lowering> lowering_;
};

/// The graph of an eager call: one node, whose arguments are the graph's inputs. For the `out`
/// form, `out` is the first input. A list of tensors becomes `list_length` inputs.
ir::Graph eager_graph(ir::Overload overload, std::size_t list_length = 0);

}  // namespace ridgeline::frontend
