// From plans to the records that run them.
#pragma once

#include <functional>

#include "backend/cpu/plan/bands.h"
#include "backend/cpu/run/records.h"

namespace ridgeline::cpu {

/// Gives a function its position in the table that goes with a record.
using FunctionIndex = std::function<std::int64_t(const CodeSpec&)>;

class LaunchWriter {
 public:
  LaunchWriter(core::RecordWriter& out, const FunctionIndex& index_of)
      : out_(out), index_of_(index_of) {}

  /// It takes the addresses of the plan's operands.
  record::Launch write(const LoopPlan& plan);
  /// It takes the addresses of `operands_of(band)`.
  record::Launch write(const Band& band);

  /// The buffers of the members' operands, but for those in the scratch.
  static ir::Accesses operands_of(const Band& band);

 private:
  record::Walk write(const Walk& walk, Ints more_strides = {});

  core::RecordWriter& out_;
  const FunctionIndex& index_of_;
};

}  // namespace ridgeline::cpu
