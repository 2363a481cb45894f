// The buffers that an implementation is called on, into which the lab writes values.
#pragma once

#include <cstdint>
#include <vector>

#include "lab/cases/contents.h"
#include "lab/cases/poison.h"

namespace ridgeline::lab {

/// Values come as a copy of the case's operands on the CPU, with their strides.
class Workspace {
 public:
  /// Copies of the declared operands on `device`, used in the order given. `contents` has its
  /// operands on the CPU, and must outlive the workspace.
  Workspace(const CaseContents& contents, Device device, std::span<const std::int64_t> order,
            std::int64_t margin);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  detail::Rotation& rotation() { return rotation_; }

  /// The copy that checks use: the last one timed, which has the longest wait for its next turn.
  std::size_t checked_copy() const;
  Tensors operands() const { return rotation_.copies[checked_copy()]; }

  /// Overwrites all but the separate outputs, in that copy or in another.
  void load(Tensors values) const { load(values, operands()); }
  void load(Tensors values, Tensors copy) const;
  void poison_outputs(Poison pattern) const;

  /// Throws unless the inputs still hold these values.
  void check_inputs(Tensors values) const;
  /// After a call on the declared values, throws if anything was written in the margins or between
  /// an operand's elements. It overwrites the results.
  void check_surroundings() const;

 private:
  const CaseContents& contents_;
  Tensor memory_;
  detail::Rotation rotation_;
};

}  // namespace ridgeline::lab
