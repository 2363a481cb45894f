// An operator of the table as something to call.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/recorder.h"
#include "runtime/dispatch.h"

namespace ridgeline::runtime {

/// The kernel of an operator such as `cat` may be kept for ever if its list is no longer than this.
inline constexpr std::size_t max_short_list = 64;

/// A list that grows from call to call needs a new kernel each time, so few of these are kept.
std::shared_ptr<const KernelImpl> kernel_for_long_list(ir::Overload overload, std::size_t length);

/// Cheap to copy, and valid until the process ends.
class EagerOperator {
 public:
  explicit EagerOperator(ir::Overload overload);

  /// Takes the row's parameters in order, after `out` for that form; those with defaults may be
  /// left out. Inside `fuse` the call is recorded instead, and a row with several results gives one
  /// placeholder for the list of them.
  Tensor call(std::span<const Argument> arguments, Generator* generator = nullptr) const {
    if (core::active_recorder != nullptr || kernel_ == nullptr) [[unlikely]] {
      return call_indirectly(arguments, generator);
    }
    return call_single(*kernel_, arguments, generator);
  }

  /// For a row that returns a pair or a list. Inside `fuse` there are no sizes to tell how long a
  /// list is, so it is refused without `expected_length`, which each call of the kernel checks.
  std::vector<Tensor> call_for_several(std::span<const Argument> arguments,
                                       std::optional<std::int64_t> expected_length = {}) const;

  template <class... Arguments>
  Tensor operator()(const Arguments&... arguments) const {
    return call(std::array<Argument, sizeof...(Arguments)>{Argument(arguments)...});
  }

 private:
  Tensor call_indirectly(std::span<const Argument> arguments, Generator* generator) const;

  ir::Overload overload_;
  const KernelImpl* kernel_ = nullptr;  ///< null if each length of a list has its own
};

}  // namespace ridgeline::runtime
