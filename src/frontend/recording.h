// Building a graph from the operators that a function applies to placeholders.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/recorder.h"
#include "ir/graph.h"

namespace ridgeline::frontend {

/// While one lives, this thread's operators are recorded in it instead of run.
class Recording final : public core::Recorder {
 public:
  Recording();
  Recording(const Recording&) = delete;
  ~Recording() override;

  /// Requires that there is one.
  static Recording& active() { return static_cast<Recording&>(*core::active_recorder); }

  /// A placeholder for the kernel's next argument, which may be a tensor or a number.
  Tensor add_input(std::string name);

  Tensor record(std::string_view name, std::span<const Argument> arguments) override;
  /// For the `out` form, `out` comes first.
  Tensor record(ir::Overload overload, std::span<const Argument> arguments);

  /// The items of a placeholder for a list. A call of the kernel in which the list has another
  /// length fails, with an error that starts with `label`.
  std::vector<Tensor> unpack(const Tensor& list, std::int64_t length, std::string label);

  /// The graph so far, with these outputs. Nothing more may be recorded.
  ir::Graph finish(std::span<const Tensor> outputs);

 private:
  Tensor placeholder(ir::ValueId id) const;
  ir::ValueId value_of(const Argument& argument);

  ir::Graph graph_;
  std::int64_t id_;
  core::Recorder* enclosing_;
};

}  // namespace ridgeline::frontend
