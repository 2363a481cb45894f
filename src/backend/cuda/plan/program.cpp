#include "backend/cuda/plan/program.h"

#include "backend/cuda/plan/loops.h"
#include "backend/cuda/plan/teams.h"
#include "ir/queries.h"
#include "passes/share_scatter.h"

namespace ridgeline::cuda {
namespace {

/// Each part of a scatter's target has its own threads, but they all read every index. So the parts
/// are only enough to give each of a large GPU's processors a few warps, and the work stays linear.
std::int64_t scatter_parts(const ir::Statement& statement) {
  constexpr std::int64_t wanted_threads = 1 << 14;
  constexpr std::int64_t most_parts = 256;
  constexpr std::int64_t indices_per_part = 32;
  const std::int64_t count = statement.domain.sizes.back();
  const std::int64_t threads = core::numel(statement.domain.sizes) / count;
  return std::clamp<std::int64_t>(std::min(wanted_threads / threads, count / indices_per_part), 1,
                                  most_parts);
}

}  // namespace

std::vector<Work> plan_program(ir::Program& program, passes::Fusion fusion,
                               const backend::Hardware& hardware) {
  const auto objection_to = [](std::span<const ir::Statement> statements,
                               const passes::CommonRows& rows) {
    const auto outcome = as_stages(statements, rows);
    return std::holds_alternative<RowStages>(outcome) ? "" : std::get<std::string_view>(outcome);
  };
  const passes::BufferUses uses(program);
  std::vector<Work> work;
  for (const passes::RowRun& run : fuse_rows(program, fusion, objection_to)) {
    const auto is_private = [&](std::int32_t buffer) {
      return uses.is_private(buffer, run.statements);
    };
    ir::Statement& first = program.statements[run.statements.data() - program.statements.data()];
    if (run.statements.size() > 1) {
      auto stages = as_stages(run.statements, passes::finest_rows(run.statements));
      work.push_back(
          {run, TeamPlanner(std::get<RowStages>(std::move(stages)), is_private, hardware)});
    } else if (is_reduction(first) && independent_run(first.domain) > 1) {
      work.push_back({run, TeamPlanner(as_stage(first), is_private, hardware)});
    } else {
      if (is_scatter(first)) passes::share_scatter(first, scatter_parts(first), program.numbers);
      work.push_back({run, std::bind_front(plan_loop, first, hardware)});
    }
  }
  return work;
}

}  // namespace ridgeline::cuda
