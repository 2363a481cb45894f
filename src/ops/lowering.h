// From a graph to its program.
#pragma once

#include <memory>
#include <span>

#include "ops/vocabulary.h"

namespace ridgeline::ops {

/// Runs the graph on the arguments' layouts and numbers, and touches no element. Everything that
/// makes a call invalid is raised here, before anything is written.
ir::Program lower(const ir::Graph& graph, std::span<const Argument> arguments);

/// Specialises a graph while it grows, so that a tracer knows each value's dtype and rank, and
/// meets each error at the line that causes it. The graph is empty at first.
class Preview {
 public:
  explicit Preview(const ir::Graph& graph);
  ~Preview();

  /// Gives the input that was last added to the graph its argument.
  void bind_last_input(const Argument& argument);
  /// Runs `node`, which is about to be added to the graph's body. Throws if it cannot run.
  void run(const ir::Node& node);
  /// An input, or the result of a node that has run.
  const Value& value(ir::ValueId id) const;
  const ir::Buffer& buffer(const TensorValue& tensor) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ridgeline::ops
