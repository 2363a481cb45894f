// Viewing the domains of several groups as the same rows.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "passes/group.h"

namespace ridgeline::passes {

/// Each group's domain as [sizes..., one row], such that no row depends on another.
struct CommonRows {
  struct Part {
    core::Dims row_sizes;
    /// The group's operands, with the strides of the rows' axes and then those within a row.
    std::vector<ir::Access> operands;
  };

  core::Dims sizes;
  std::vector<Part> parts;  ///< one for each group

  /// The bytes that the groups touch of `buffer` in the first row, and any between them.
  core::Extent row_extent(std::int32_t buffer) const;
  /// About how many bytes each further row adds to what the groups touch.
  std::int64_t bytes_per_row() const;
};

/// Absent if the groups cannot be cut into `count` rows. Each is cut along its outer dimensions.
std::optional<CommonRows> cut_into_rows(std::span<const Group> groups, std::int64_t count);

/// The cut with the most rows, if there is one with more than a single row.
std::optional<CommonRows> finest_rows(std::span<const Group> groups);

}  // namespace ridgeline::passes
