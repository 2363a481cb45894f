// An operator of the table as something to call.
#pragma once

#include <span>

#include "core/recorder.h"
#include "runtime/dispatch.h"

namespace ridgeline::runtime {

/// Cheap to copy, and valid until the process ends.
class EagerOperator {
 public:
  explicit EagerOperator(graph::Overload overload);

  /// Takes the row's parameters in order, after `out` for that form; those with defaults may be
  /// left out. Inside `fuse` the call is recorded instead.
  Tensor call(std::span<const Argument> arguments, Generator* generator = nullptr) const {
    if (core::active_recorder != nullptr) [[unlikely]]
      return record(arguments, generator);
    return call_single(*kernel_, arguments, generator);
  }

  template <class... Arguments>
  Tensor operator()(const Arguments&... arguments) const {
    return call(std::array<Argument, sizeof...(Arguments)>{Argument(arguments)...});
  }

 private:
  Tensor record(std::span<const Argument> arguments, const Generator* generator) const;

  graph::Overload overload_;
  const KernelImpl* kernel_;
};

}  // namespace ridgeline::runtime
