// Where a PyTorch storage has its memory, which `resize_` and `share_memory_` replace.
#pragma once

#include <cstdint>

#include "bridge.h"

namespace ridgeline::python::torch {

/// One look at a storage. The storage must outlive it.
class StorageState {
 public:
  explicit StorageState(nb::handle storage);

  /// Stands for memory that is not PyTorch's, and so is always current.
  static const StorageState& immovable();

  /// If this is false the memory may still be the same, which a new look will tell.
  bool is_surely_current() const {
    return record_ != nullptr && record_->address == address && record_->bytes == bytes;
  }

  std::intptr_t address = 0;
  std::int64_t bytes = 0;

 private:
  /// How a c10::StorageImpl begins. Asking PyTorch takes 130 ns for each operand, which is more
  /// than a whole small call. So we ask once, and then watch its record if that has the same
  /// answers.
  struct Record {
    std::intptr_t vtable_and_counts[2];
    std::intptr_t address;
    std::intptr_t deleter_context_and_device[3];
    std::int64_t bytes;
  };

  constexpr explicit StorageState(const Record* record) : record_(record) {}

  const Record* record_;
};

/// An object that keeps the present memory of a storage on the CPU, even through `share_memory_`.
/// The storage can no longer be resized, as after PyTorch's own `numpy()`.
nb::object hold_memory(nb::handle storage);

}  // namespace ridgeline::python::torch
