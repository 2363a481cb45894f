// Finds statements that cannot share a loop, but can share one pass over memory.
//
//   before:  for all rows: m = max(x);   for all rows: y = x - m
//   after:   for a few rows at a time:  m = max(x);  y = x - m
#pragma once

#include <functional>

#include "passes/common_rows.h"
#include "passes/fusion.h"

namespace ridgeline::passes {

/// Neighbouring statements whose rows are independent of each other. There may be only one.
struct RowRun {
  std::span<const ir::Statement> statements;
  std::string_view why_it_ends;
};

/// Divides the statements into runs for which `is_useful` holds. A small statement that is in the
/// way of a run, and independent of it, is moved before it.
std::vector<RowRun> fuse_rows(ir::Program& program, Fusion fusion,
                              const std::function<bool(const CommonRows&)>& is_useful);

/// Whether `reader` touches a buffer that `writer` writes.
bool uses_result(const ir::Statement& reader, const ir::Statement& writer);

}  // namespace ridgeline::passes
