// Viewing the domains of several statements as the same rows.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/program.h"

namespace ridgeline::passes {

/// Each statement's domain as the axes `sizes`, which count rows, and then the dimensions of one
/// row, such that no row depends on another.
struct CommonRows {
  struct Part {
    Dims row_sizes;
    /// The statement's operands, with the strides of the rows' axes and then those within a row.
    ir::Accesses operands;
  };

  Dims sizes;
  std::vector<Part> parts;  ///< one for each statement

  /// The bytes that the statements touch of `buffer` in the first row, and any between them.
  core::Extent row_extent(std::int32_t buffer) const;
  /// About how many bytes each further row adds to what the statements touch.
  std::int64_t bytes_per_row() const;
};

/// Absent if the statements cannot be cut into `count` rows. Each is cut along its outer
/// dimensions.
std::optional<CommonRows> cut_into_rows(std::span<const ir::Statement> statements,
                                        std::int64_t count);

/// The cut with the most rows. If there is no other, each whole domain is a single row.
CommonRows finest_rows(std::span<const ir::Statement> statements);

}  // namespace ridgeline::passes
