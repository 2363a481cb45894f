// Statements that share their rows, as the stages of one CUDA kernel.
//
//   before:  m[i] = max of x[i, j];   e[i, j] = exp(x[i, j] - m[i])      four operands, and e
//   after:   for each row:  m = max of x;  e = exp(x - m)               one each for x, m and e
#pragma once

#include <functional>
#include <string_view>
#include <variant>

#include "backend/cuda/plan/grid_plan.h"
#include "passes/common_rows.h"

namespace ridgeline::cuda {

/// Accesses that are equal are one operand, so what a thread has loaded or computed in one stage
/// serves it in the next. No thread needs another's elements.
struct RowStages {
  ir::Domain domain;  ///< the axes that count rows, and then the row, which is reduced
  ir::Accesses operands{};
  std::vector<GridSpec::Stage> stages{};
  std::size_t word_count = 0;  ///< of all the statements, one after another
};

/// The stages, or why these statements cannot be one CUDA kernel.
std::variant<RowStages, std::string_view> as_stages(std::span<const ir::Statement> statements,
                                                    const passes::CommonRows& rows);

/// One statement that reduces.
RowStages as_stage(const ir::Statement& reduction);

/// Says whether only these stages use a buffer.
using IsPrivate = std::function<bool(std::int32_t)>;

inline bool moves_along_row(const ir::Access& access) { return access.strides.back() != 0; }

/// Computes a temporary again in each stage that reads it, wherever that moves fewer bytes than
/// keeping it in memory would.
void rematerialise(RowStages& rows, const IsPrivate& is_private);

}  // namespace ridgeline::cuda
