// From a graph to the loop IR.
#pragma once

#include "ops/call.h"

namespace ridgeline::ops {

/// Is in each error that says that a call differs from what Python's tracer assumed.
inline constexpr std::string_view as_traced = "as when it was traced";

/// Runs the graph on the arguments' layouts and numbers, and touches no element. Everything that
/// makes a call invalid is raised here, before anything is written.
ir::Program lower(const ir::Graph& graph, std::span<const Argument> arguments);

/// The same for a graph that may still grow, so that a tracer knows each value's dtype and rank,
/// and meets each error at the line that causes it.
class Lowering {
 public:
  Lowering(const ir::Graph& graph, std::span<const Argument> arguments);

  /// Gives the input that was last added to the graph its argument.
  void bind_last_input(const Argument& argument);
  /// Lowers the node that is, or is about to be, at `position` in the graph.
  void run(const ir::Node& node, std::int32_t position);
  /// An input, or the result of a node that has run.
  const Value& value(ir::ValueId id) const { return values_[id]; }
  const ir::Buffer& buffer(const TensorValue& it) const {
    return context_.program.buffers[it.buffer];
  }

  NumberProgram& numbers() { return context_.program.numbers; }

  /// Runs the whole graph.
  ir::Program finish() &&;

 private:
  void take_new_values();
  void count_items(const Value& value);
  void run_branch(const ir::Node& node, const ir::Branch& branch);
  Value run_operator(const ir::Node& node, ir::OperatorCall operation);
  void set_results(const ir::Node& node, const ir::Schema& op, const Value& result);
  void add_output(const Value& value);

  const ir::Graph& graph_;
  Context context_;
  std::vector<Value> values_;
  std::size_t constants_taken_ = 0;
  std::size_t captured_taken_ = 0;
  std::int64_t visited_outputs_ = 0;
  std::size_t list_items_ = 0;
};

}  // namespace ridgeline::ops
