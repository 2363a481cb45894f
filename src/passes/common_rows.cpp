#include "passes/common_rows.h"

#include <algorithm>
#include <boost/container/flat_set.hpp>
#include <cstdlib>
#include <ranges>

#include "ir/queries.h"

namespace ridgeline::passes {
namespace {

using ir::Access;
using Counts = boost::container::flat_set<std::int64_t>;

/// How many rows there are if the domain is cut before its first dimension, and after each parallel
/// one. The sizes [4, 3, 100], reduced along the last, give [1, 4, 12].
Dims row_counts(const ir::Statement& statement) {
  Dims counts{1};
  for (std::size_t d = 0; d < parallel_rank(statement.domain); ++d) {
    counts.push_back(counts.back() * statement.domain.sizes[d]);
  }
  return counts;
}

/// `cuts` has the number of rows after each common axis. It includes the statement's own counts, so
/// each axis lies within one of its dimensions.
CommonRows::Part cut_statement(const ir::Statement& statement, const Counts& cuts) {
  const Dims counts = row_counts(statement);
  CommonRows::Part part{{}, statement.operands};
  for (Access& operand : part.operands) operand.strides.clear();
  const auto add_axis = [&](std::size_t d, std::int64_t step) {
    for (std::size_t k = 0; k < part.operands.size(); ++k) {
      part.operands[k].strides.push_back(step * statement.operands[k].strides[d]);
    }
  };
  std::size_t d = 0;
  for (const std::int64_t cut : cuts) {
    while (counts[d + 1] < cut) ++d;
    add_axis(d, counts[d + 1] / cut);
  }
  part.row_sizes.assign(statement.domain.sizes.begin() + static_cast<std::ptrdiff_t>(d),
                        statement.domain.sizes.end());
  part.row_sizes.front() = counts[d + 1] / *cuts.rbegin();
  for (; d < statement.domain.sizes.size(); ++d) add_axis(d, 1);
  return part;
}

/// Whether all statements agree on where each row of a written buffer is, and no two of them
/// overlap.
bool keeps_rows_apart(const CommonRows& rows, const Access& write) {
  const Ints strides = std::span(write.strides.data(), rows.sizes.size());
  for (const CommonRows::Part& part : rows.parts) {
    for (const Access& other : part.operands) {
      if (buffer_of(other) == buffer_of(write) &&
          (other.dtype() != write.dtype() ||
           !std::equal(strides.begin(), strides.end(), other.strides.begin()))) {
        return false;
      }
    }
  }
  const core::Extent row = rows.row_extent(*buffer_of(write));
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
      if (buffer_of(operand) != buffer) continue;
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
      if (!buffer_of(operand) || operand.strides[sizes.size() - 1] == 0 ||
          !seen.emplace(*buffer_of(operand), operand.offset).second) {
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

std::optional<CommonRows> cut_into_rows(std::span<const ir::Statement> statements,
                                        std::int64_t count) {
  Counts cuts{count};
  for (const ir::Statement& statement : statements) {
    const Dims counts = row_counts(statement);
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
  for (const ir::Statement& statement : statements)
    rows.parts.push_back(cut_statement(statement, cuts));
  for (std::size_t g = 0; g < statements.size(); ++g) {
    for (std::size_t k = 0; k < statements[g].write_count; ++k) {
      if (!keeps_rows_apart(rows, rows.parts[g].operands[k])) return std::nullopt;
    }
  }
  return rows;
}

CommonRows finest_rows(std::span<const ir::Statement> statements) {
  Counts candidates;
  for (const ir::Statement& statement : statements) {
    for (const std::int64_t count : row_counts(statement)) candidates.insert(count);
  }
  for (const std::int64_t count : candidates | std::views::reverse) {
    if (std::optional<CommonRows> rows = cut_into_rows(statements, count)) return *rows;
  }
  CommonRows single{.sizes = {1}, .parts = {}};
  for (const ir::Statement& statement : statements) {
    single.parts.push_back({statement.domain.sizes, statement.operands});
    for (Access& operand : single.parts.back().operands)
      operand.strides.insert(operand.strides.begin(), 0);
  }
  return single;
}

}  // namespace ridgeline::passes
