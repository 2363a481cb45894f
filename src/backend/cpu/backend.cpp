#include "backend/cpu/backend.h"

#include "backend/cpu/launch.h"
#include "backend/cpu/perf_map.h"
#include "backend/cpu/plan/tiles.h"
#include "backend/transfer.h"
#include "core/debug.h"
#include "core/match.h"
#include "ir/print.h"
#include "ir/queries.h"
#include "ridgeline/detail/lazy.h"
#include "ridgeline/threads.h"

namespace ridgeline::cpu {
namespace {

using backend::counted;
using backend::Explanation;
using backend::Launch;

std::string_view threading(std::int64_t tiles, std::int64_t tiles_per_task) {
  return tiles > tiles_per_task ? "threaded" : "on one thread";
}

void describe_nest(const Nest& nest, const LoopPlan& plan, Explanation& out) {
  const CodeSpec& code = nest.code;
  const auto moves = [&](std::string_view verb) {
    const auto name_of = [&](Nest::Place it) {
      return it.operand == plan.operands.size()
                 ? "staging"
                 : source_name(out.graph, out.program, plan.operands[it.operand]);
    };
    return fmt::format("{} {} to {}", verb, name_of(nest.places[1]), name_of(nest.places[0]));
  };
  const bool computes =
      nest.places[0].operand == 0 || nest.places.size() != 2 || ir::cost(code.body) > 0;
  const std::string action = core::match(
      code.kind, [&](nest::Pointwise) { return computes ? "compute" : moves("copy"); },
      [](nest::ReduceRows) { return std::string("reduce each row"); },
      [](nest::ReduceColumns) { return std::string("reduce each column"); },
      [](nest::ScanColumns) { return std::string("scan each column"); },
      [&](nest::Transpose it) {
        return moves(it.prefetches ? "prefetch and transpose" : "transpose");
      },
      [&](nest::Interleave) { return moves("interleave"); },
      [&](nest::Pack) { return moves("pack"); }, [&](nest::Drain) { return moves("stream"); });
  out.line("  nest    {}: {} of {}{}{}", action, counted(code.unroll, "vector"),
           counted(code.lanes, "lane"), code.streaming ? ", streaming stores" : "",
           code.idempotent ? "" : ", in place");
  out.code([&] { return llvm_ir(code, host_target()); },
           [&] { return assembly_for(code, host_target()); });
}

void describe_tiles(const LoopPlan& plan, bool in_band, Explanation& out) {
  Dims tile;
  for (const Axis& axis : plan.axes) tile.push_back(axis.tile);
  constexpr std::string_view kinds[] = {"flat",    "transposed", "widened",
                                        "reduced", "scanned",    "scattered"};
  out.line("  loop    {} over {}, in {} of {}, {}", kinds[static_cast<int>(plan.kind)],
           to_string(sizes_of(plan.axes)), counted(plan.tile_count, "tile"), to_string(tile),
           in_band ? "for each tile of the band" : threading(plan.tile_count, plan.tiles_per_task));
}

void describe_loops(const ir::Statement& statement, const LoopPlan& plan, bool in_band,
                    Explanation& out) {
  out.heading(statement);
  describe_tiles(plan, in_band, out);
  out.list(statement, plan.operands);
  for (const Prefetch& it : plan.prefetches) {
    if (!it.ends_only)
      out.line("  ahead   prefetch the next tile of {}",
               source_name(out.graph, out.program, plan.operands[it.places[0].operand]));
  }
  for (const Nest& nest : plan.nests) describe_nest(nest, plan, out);
  if (plan.shortcut) {
    out.line("  or, if the output starts on a cache line:");
    describe_tiles(*plan.shortcut, in_band, out);
    describe_nest(plan.shortcut->nests.front(), *plan.shortcut, out);
  }
}

class CpuPlan : public backend::LaunchPlan {
 public:
  explicit CpuPlan(Work work) : plan_(std::move(work.plan)) {
    statements = work.statements;
    why_it_ends = work.why_it_ends;
    operands = core::match(
        plan_, [](const LoopPlan& it) { return it.operands; },
        [](const Band& it) { return LaunchWriter::operands_of(it); });
  }

  void describe(Explanation& out) const override {
    const Band* const band = std::get_if<Band>(&plan_);
    if (band == nullptr)
      return describe_loops(statements[0], std::get<LoopPlan>(plan_), false, out);
    out.line(
        "\ngroups {} to {} form a band: they take turns on {} of {}, {}, and keep "
        "their temporaries in {} bytes",
        out.number_of(statements.front()), out.number_of(statements.back()),
        counted(band->tile_count(), "tile"), counted(band->rows.tile, "row"),
        threading(band->tile_count(), band->tiles_per_task), band->scratch_bytes);
    for (std::size_t i = 0; i < statements.size(); ++i)
      describe_loops(statements[i], band->members[i].whole, true, out);
  }

  Launch::Pointer compile(const ir::Graph& graph, core::ArenaAllocator arena) const override {
    if (core::debug().perf) name_code(graph);
    return Launch::Pointer(arena.new_object<CompiledLaunch>(plan_, arena));
  }

  bool is_one_pointwise_row() const {
    const LoopPlan* const plan = std::get_if<LoopPlan>(&plan_);
    if (plan == nullptr || plan->tile_count > 1 || plan->nests.size() > 1 || plan->streams() ||
        plan->shortcut)
      return false;
    const Nest& nest = plan->nests.front();
    return std::holds_alternative<nest::Pointwise>(nest.code.kind) && !nest.code.takes_cursor() &&
           nest.loops.size() == 2 && !nest.loops.front().axis;
  }

  record::Launch write(LaunchWriter& writer) const {
    return std::visit([&](const auto& it) { return writer.write(it); }, plan_);
  }

 private:
  void name_code(const ir::Graph& graph) const {
    for (std::size_t i = 0; i < statements.size(); ++i) {
      const std::string operators = ir::operator_names(graph, statements[i]);
      core::match(
          plan_, [&](const LoopPlan& it) { name_for_perf(it, operators); },
          [&](const Band& it) {
            name_for_perf(it.members[i].whole, operators);
            if (const auto& last = it.members[i].last) name_for_perf(*last, operators);
          });
    }
  }

  std::variant<LoopPlan, Band> plan_;
};

struct CpuBackend : backend::Backend {
  std::string describe(Device /*device*/) const override {
    return fmt::format("{} ({}-bit vectors, {})", host_target().processor,
                       8 * host_target().vector_bytes, counted(get_num_threads(), "thread"));
  }

  std::vector<std::unique_ptr<backend::LaunchPlan>> plan(
      ir::Program& program, Device device, const backend::PlanOptions& options) const override {
    std::vector<std::unique_ptr<backend::LaunchPlan>> plans;
    for (Work& work :
         plan_program(program, options.fusion, options.hardware.value_or(host_hardware()))) {
      auto transfer = work.statements.size() == 1
                          ? backend::plan_transfer(program, work.statements[0], device)
                          : nullptr;
      plans.push_back(transfer ? std::move(transfer) : std::make_unique<CpuPlan>(std::move(work)));
    }
    return plans;
  }
};

}  // namespace

const backend::Backend& the_backend() {
  return detail::lazy([] { return CpuBackend(); });
}

bool is_one_pointwise_row(const backend::LaunchPlan& plan) {
  return dynamic_cast<const CpuPlan&>(plan).is_one_pointwise_row();
}

record::Launch write_launch(const backend::LaunchPlan& plan, LaunchWriter& writer) {
  return dynamic_cast<const CpuPlan&>(plan).write(writer);
}

}  // namespace ridgeline::cpu
