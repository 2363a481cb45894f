// The hook through which `fuse` sees operators instead of letting them run.
#pragma once

#include <span>
#include <string_view>

#include "ridgeline/argument.h"

namespace ridgeline::core {

class Recorder {
 public:
  virtual ~Recorder() = default;
  /// Notes a call of the named operator, and returns a placeholder for its result.
  virtual Tensor record(std::string_view name, std::span<const Argument> arguments) = 0;
};

/// The recorder of the innermost `fuse` on this thread, if any.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Recorder* active_recorder;

}  // namespace ridgeline::core
