// Making a prepared call.
//
// Exported libraries carry this folder, so it does not allocate, lock or throw. Nor does it say
// `noexcept`, which would make those libraries need C++'s own.
#pragma once

#include "backend/cpu/run/tiles.h"
#include "embed/run/tables.h"

namespace ridgeline::embed {

/// A kernel that is ready for one processor.
struct Prepared {
  const Word* tables;
  const cpu::Function* functions;
  const void* const* weights;
};

/// As `PreparedKernel::Call`, whose lists must have their full lengths.
struct CallArguments {
  const void* const* pointers;
  const std::int64_t* sizes;
  const Scalar* numbers;
  void* workspace;
  std::size_t workspace_bytes;
  const ridgeline_threads* threads;
};

ridgeline_status call(const Prepared& kernel, const CallArguments& arguments);

/// Fills in `shape`, and returns its rank. That is -1 for a bad output or size.
int output_shape(const Word* tables, int output, const std::int64_t* sizes, std::int64_t* shape);

}  // namespace ridgeline::embed
