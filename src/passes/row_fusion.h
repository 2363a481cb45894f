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

/// Why a device would not run these statements together, cut into these rows; or else nothing.
using Objection =
    std::function<std::string_view(std::span<const ir::Statement>, const CommonRows&)>;

/// Divides the statements into runs to which there is no objection. A small statement that is in
/// the way of a run, and independent of it, is moved before it.
std::vector<RowRun> fuse_rows(ir::Program& program, Fusion fusion, const Objection& objection_to);

/// Finds the temporaries of a run, which need not be kept in main memory.
class BufferUses {
 public:
  explicit BufferUses(const ir::Program& program);
  /// Whether neither the caller nor any of the program's statements outside `run` touches it.
  bool is_private(std::int32_t buffer, std::span<const ir::Statement> run) const;

 private:
  std::vector<std::int64_t>
      counts_;  ///< of each buffer: the operands that reach it, and the caller
};

}  // namespace ridgeline::passes
