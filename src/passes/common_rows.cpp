#include "passes/common_rows.h"

#include <algorithm>
#include <boost/container/flat_set.hpp>
#include <cstdlib>
#include <ranges>

#include "passes/overlap.h"

namespace ridgeline::passes {
namespace {

using core::Dims;
using ir::Access;
using Counts = boost::container::flat_set<std::int64_t>;

/// How many rows there are if the group is cut after each of the dimensions that it does not
/// reduce.
Dims row_counts(const Group& group) {
  Dims counts{1};
  for (std::size_t d = 0; d + (group.reduction ? 1 : 0) < group.sizes.size(); ++d) {
    counts.push_back(counts.back() * group.sizes[d]);
  }
  return counts;
}

/// `cuts` are the numbers of rows after each axis. They include those of the group's own.
CommonRows::Part cut_group(const Group& group, const Counts& cuts) {
  const Dims counts = row_counts(group);
  CommonRows::Part part{{}, group.operands};
  for (Access& operand : part.operands) operand.strides.clear();
  const auto add_axis = [&](std::size_t d, std::int64_t step) {
    for (std::size_t k = 0; k < part.operands.size(); ++k) {
      part.operands[k].strides.push_back(step * group.operands[k].strides[d]);
    }
  };
  std::size_t d = 0;
  for (const std::int64_t cut : cuts) {
    while (counts[d + 1] < cut) ++d;
    add_axis(d, counts[d + 1] / cut);
  }
  part.row_sizes.assign(group.sizes.begin() + static_cast<std::ptrdiff_t>(d), group.sizes.end());
  part.row_sizes.front() = counts[d + 1] / *cuts.rbegin();
  for (; d < group.sizes.size(); ++d) add_axis(d, 1);
  return part;
}

/// Whether all groups agree on where each row of a written buffer is, and no two of them overlap.
bool keeps_rows_apart(const CommonRows& rows, const Access& write) {
  const Ints strides = std::span(write.strides.data(), rows.sizes.size());
  for (const CommonRows::Part& part : rows.parts) {
    for (const Access& other : part.operands) {
      if (other.buffer == write.buffer &&
          (other.dtype != write.dtype ||
           !std::equal(strides.begin(), strides.end(), other.strides.begin()))) {
        return false;
      }
    }
  }
  const core::Extent row = rows.row_extent(write.buffer);
  std::int64_t span = row.end - row.begin;
  for (std::size_t d = strides.size(); d-- > 0;) {
    if (strides[d] * write.unit() < span) return false;
    span += strides[d] * write.unit() * (rows.sizes[d] - 1);
  }
  return true;
}

}  // namespace

core::Extent CommonRows::row_extent(std::int32_t buffer) const {
  core::Extent all{INT64_MAX, INT64_MIN};
  for (const Part& part : parts) {
    Dims one_row(sizes.size(), 1);
    one_row.insert(one_row.end(), part.row_sizes.begin(), part.row_sizes.end());
    for (const Access& operand : part.operands) {
      if (operand.buffer != buffer) continue;
      const core::Extent own = byte_extent(one_row, operand);
      all = {std::min(all.begin, own.begin), std::max(all.end, own.end)};
    }
  }
  return all;
}

std::int64_t CommonRows::bytes_per_row() const {
  boost::container::flat_set<std::pair<std::int32_t, std::int64_t>> seen;
  std::int64_t total = 0;
  for (const Part& part : parts) {
    for (const Access& operand : part.operands) {
      if (operand.counter || operand.strides[sizes.size() - 1] == 0 ||
          !seen.emplace(operand.buffer, operand.offset).second) {
        continue;
      }
      std::int64_t bytes = operand.unit();
      for (std::size_t d = 0; d < part.row_sizes.size(); ++d) {
        if (operand.strides[sizes.size() + d] != 0) bytes *= part.row_sizes[d];
      }
      total += bytes;
    }
  }
  return total;
}

std::optional<CommonRows> cut_into_rows(std::span<const Group> groups, std::int64_t count) {
  Counts cuts{count};
  for (const Group& group : groups) {
    const Dims counts = row_counts(group);
    const auto reaching = std::ranges::lower_bound(counts, count);
    if (count < 2 || reaching == counts.end() || *reaching % count != 0) return std::nullopt;
    cuts.insert(counts.begin() + 1, reaching);
  }
  cuts.erase(1);
  CommonRows rows;
  for (const std::int64_t cut : cuts) {
    const std::int64_t before = core::numel(rows.sizes);
    if (cut % before != 0) return std::nullopt;
    rows.sizes.push_back(cut / before);
  }
  for (const Group& group : groups) rows.parts.push_back(cut_group(group, cuts));
  for (std::size_t g = 0; g < groups.size(); ++g) {
    for (std::size_t k = 0; k < groups[g].write_count; ++k) {
      if (!keeps_rows_apart(rows, rows.parts[g].operands[k])) return std::nullopt;
    }
  }
  return rows;
}

std::optional<CommonRows> finest_rows(std::span<const Group> groups) {
  Counts candidates;
  for (const Group& group : groups) {
    for (const std::int64_t count : row_counts(group)) candidates.insert(count);
  }
  for (const std::int64_t count : candidates | std::views::reverse) {
    if (std::optional<CommonRows> rows = cut_into_rows(groups, count)) return rows;
  }
  return std::nullopt;
}

}  // namespace ridgeline::passes
