// Each statement, or run of them that shares rows, is one CUDA kernel on the current stream.

#include "backend/cuda/backend.h"

#include <map>

#include "backend/cuda/jit/compiler.h"
#include "backend/cuda/plan/program.h"
#include "backend/transfer.h"
#include "core/fail.h"
#include "core/gpu/blocks.h"
#include "core/gpu/context.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::cuda {
namespace {

using backend::counted;

class GridLaunch : public backend::Launch {
 public:
  /// Compiles for tensors whose memory starts on a whole vector. Others compile when they come.
  GridLaunch(const ir::Graph& graph, const Work& work, GridPlan widest, Device device)
      : grid_(work.grid), widest_(std::move(widest)), device_(device) {
    std::size_t position = 0;
    for (const ir::Statement& statement : work.statements) {
      for (const ir::Word& word : statement.words) {
        if (const auto* const check = std::get_if<ir::Check>(&word))
          fault_codes_.emplace_back(position,
                                    fault_code(check->fault, graph.nodes[check->node].label));
        ++position;
      }
    }
    std::vector<std::uintptr_t> offsets;
    for (const ir::Access& operand : widest_.operands) offsets.push_back(operand.offset);
    variant_for(offsets.data());
  }

  void run(const backend::LaunchArguments& arguments) override {
    const Context context(device_);
    for (const Tensor* const tensor : arguments.tensors) use(context, *tensor);
    auto& [plan, code] = variant_for(arguments.addresses);
    if (plan.blocks > INT32_MAX)
      fail<ValueError>("shape {} is too large for one GPU kernel", to_string(plan.sizes));
    const GridParameters at(plan.spec);
    std::uint64_t* const parameters = plan.parameters.data();
    std::copy_n(arguments.addresses, at.operands, parameters + at.address(0));
    parameters[at.fault()] = to_address(context.gpu.fault);
    std::copy_n(arguments.words, at.words, parameters + at.word(0));
    for (const auto& [word, fault] : fault_codes_) parameters[at.word(word)] = fault;

    boost::container::small_vector<void*, 64> pointers;
    for (std::uint64_t& parameter : plan.parameters) pointers.push_back(&parameter);
    driver().cuLaunchKernel(code->function(), plan.blocks, 1, 1, plan.spec.threads, 1, 1, 0,
                            context.stream, pointers.data(), nullptr);
  }

  std::int64_t heap_bytes() const override {
    // The planner and each grid plan have a copy of the bodies and of the operands.
    std::size_t each = widest_.operands.size() * sizeof(ir::Access) +
                       widest_.parameters.size() * sizeof(std::uint64_t);
    for (const GridSpec::Stage& stage : widest_.spec.stages)
      each += stage.body.size() * sizeof(ir::Instruction);
    return static_cast<std::int64_t>(2 * each + variants_.size() * (sizeof(Variant) + each));
  }

 private:
  struct Variant {
    GridPlan plan;
    std::shared_ptr<const Code> code;
  };

  /// The one with the widest vectors that these addresses allow.
  Variant& variant_for(const std::uintptr_t* addresses) {
    const GridSpec& spec = widest_.spec;
    int lanes = std::max(spec.lanes, spec.tile.lanes);
    for (std::size_t k = 0; k < widest_.operands.size(); ++k) {
      const ir::Access& operand = widest_.operands[k];
      if (!operand.memory()) continue;
      while (lanes > 1 &&
             addresses[k] % (std::min(lanes, spec.access_lanes(k)) * operand.unit()) != 0)
        lanes /= 2;
    }
    if (const auto found = variants_.find(lanes); found != variants_.end()) return found->second;
    GridPlan plan = grid_(lanes);
    std::shared_ptr<const Code> code = code_for(device_, plan.spec);
    return variants_.emplace(lanes, Variant{std::move(plan), std::move(code)}).first->second;
  }

  std::function<GridPlan(int)> grid_;
  GridPlan widest_;
  Device device_;
  std::vector<std::pair<std::size_t, std::uint32_t>> fault_codes_;  ///< for the words of checks
  std::map<int, Variant> variants_;                                 ///< by lanes
};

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
      return "sequential, 1 thread an item";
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
