// The one cache of the kernels behind eager calls, for C++ and Python.
#pragma once

#include <atomic>

#include "ops/table.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::runtime {

/// An overload's kernel, which is valid while this lives. A hit takes no lock.
class EagerKernel {
 public:
  /// The kernel takes `out` first, for that form, and then the parameters in order. A list of
  /// tensors is `list_length` arguments. Unless that is long, the kernel lives as long as the
  /// process.
  explicit EagerKernel(ir::Overload overload, std::size_t list_length = 0) {
    if (list_length < long_list)
      kernel_ = slot_of(overload, list_length).load(std::memory_order_acquire);
    if (kernel_ == nullptr) [[unlikely]]
      find_or_build(overload, list_length);
  }

  const KernelImpl& operator*() const { return *kernel_; }

 private:
  using Slot = std::atomic<const KernelImpl*>;
  static constexpr std::size_t max_operators = 1024;
  /// Lists shorter than this have slots, whose kernels are found faster but never freed.
  static constexpr std::size_t long_list = 8;
  /// By the list's length, the operator and the form.
  static std::array<std::array<std::array<Slot, 3>, max_operators>, long_list> slots_;

  static Slot& slot_of(ir::Overload it, std::size_t list_length) {
    return slots_[list_length].at(ops::operator_of(it).position)[static_cast<std::size_t>(it.form)];
  }
  void find_or_build(ir::Overload overload, std::size_t list_length);

  const KernelImpl* kernel_ = nullptr;
  std::shared_ptr<const KernelImpl> owner_;
};

}  // namespace ridgeline::runtime
