// C++'s `fuse`: tracing the operators that a function applies to placeholders.
#pragma once

#include "core/recorder.h"
#include "frontend/builder.h"

namespace ridgeline::frontend {

/// Resolves a call from C++. Throws TypeError.
ops::Match resolve(const ops::OverloadSet& overloads, std::span<const Argument> arguments,
                   bool has_out);

/// While one lives, this thread's operators are recorded in it instead of run.
class Recording final : public core::Recorder {
 public:
  Recording();
  ~Recording() override;

  /// Requires that there is one.
  static Recording& active() { return static_cast<Recording&>(*core::active_recorder); }

  /// A placeholder for the kernel's next argument, which may be a tensor or a number.
  Tensor add_input(std::string name);

  Tensor record(std::string_view name, std::span<const Argument> arguments) override;
  /// An operator with several results gives one placeholder, for the list of them.
  Tensor record(const ops::Match& match, std::span<const Argument> arguments, const Tensor* out);
  /// See GraphBuilder::unpack.
  std::vector<Tensor> unpack(const Tensor& list, std::size_t length, std::string label);

  ir::Graph finish(std::span<const Tensor> outputs) { return builder_.finish(values_of(outputs)); }

 private:
  Tensor placeholder(ValueId id) const;
  ValueId value_of(const Argument& argument);
  ValueIds values_of(const auto& arguments) {
    ValueIds ids;
    for (const Argument argument : arguments) ids.push_back(value_of(argument));
    return ids;
  }

  GraphBuilder builder_;
  std::int64_t id_;
  core::Recorder* enclosing_;
};

}  // namespace ridgeline::frontend
