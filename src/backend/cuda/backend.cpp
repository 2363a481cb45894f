// Each statement, or run of them that shares rows, is one CUDA kernel on the current stream.

#include "backend/cuda/backend.h"

#include "backend/cuda/launch.h"
#include "backend/transfer.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::cuda {
namespace {

using backend::counted;

std::string describe_grid(const GridSpec& spec) {
  switch (spec.kind) {
    case GridSpec::Kind::flat:
      return fmt::format("flat, up to {} a vector", counted(spec.lanes, "lane"));
    case GridSpec::Kind::transposed:
      return fmt::format("transposed, {} by {} in shared memory", spec.tile.rows,
                         spec.tile.columns);
    case GridSpec::Kind::rows:
      return fmt::format(
          "rows, {} a row, each {} {} of up to {}", counted(spec.team.threads, "thread"),
          spec.team.rounds ? "holding" : "looping with",
          counted(std::int64_t{spec.unroll} * spec.team.rounds.value_or(1), "vector"),
          counted(spec.lanes, "lane"));
    case GridSpec::Kind::sequential:
      return fmt::format("sequential, up to {} a thread", counted(spec.lanes, "column"));
  }
  __builtin_unreachable();
}

class CudaPlan : public backend::LaunchPlan {
 public:
  CudaPlan(Work work, Device device)
      : work_(std::move(work)), grid_(work_.grid(widest_access_bytes)), device_(device) {
    statements = work_.statements;
    operands = grid_.operands;
    why_it_ends = work_.why_it_ends;
  }

  void describe(backend::Explanation& out) const override {
    const GridSpec& spec = grid_.spec;
    if (statements.size() > 1) {
      out.line("\ngroups {} to {} are one CUDA kernel, which keeps {} in registers",
               out.number_of(statements.front()), out.number_of(statements.back()),
               counted(std::ssize(spec.operands) - std::ssize(operands), "buffer"));
    } else {
      out.heading(statements[0]);
    }
    out.line("  grid    {}, over {}, in {} of {} threads, with {}-bit indices", describe_grid(spec),
             to_string(grid_.sizes), counted(grid_.blocks, "thread block"), spec.threads,
             spec.wide ? 64 : 32);
    for (const ir::Statement& statement : statements) {
      if (statements.size() > 1) out.heading(statement);
      out.list(statement, spec.kind == GridSpec::Kind::rows ? statement.operands : operands);
    }
    out.code([&] { return llvm_ir_for(spec); }, [&] { return ptx_for(spec); });
  }

  backend::Launch::Pointer compile(const ir::Graph& graph,
                                   core::ArenaAllocator arena) const override {
    return backend::Launch::Pointer(arena.new_object<GridLaunch>(graph, work_, grid_, device_));
  }

 private:
  Work work_;
  GridPlan grid_;
  Device device_;
};

struct CudaBackend : backend::Backend {
  std::string describe(Device device) const override { return name(device); }

  std::vector<std::unique_ptr<backend::LaunchPlan>> plan(
      ir::Program& program, Device device, const backend::PlanOptions& options) const override {
    const backend::Hardware hardware = options.hardware.value_or(backend::Hardware{});
    std::vector<std::unique_ptr<backend::LaunchPlan>> plans;
    for (Work& work : plan_program(program, options.fusion, hardware)) {
      auto transfer = work.statements.size() == 1
                          ? backend::plan_transfer(program, work.statements[0], device)
                          : nullptr;
      plans.push_back(transfer ? std::move(transfer)
                               : std::make_unique<CudaPlan>(std::move(work), device));
    }
    return plans;
  }
};

}  // namespace

const backend::Backend& the_backend() {
  return detail::lazy([] { return CudaBackend(); });
}

}  // namespace ridgeline::cuda
