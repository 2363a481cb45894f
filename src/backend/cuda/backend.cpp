// Each statement becomes one CUDA kernel, which is queued on the current stream.

#include "backend/cuda/backend.h"

#include <map>

#include "backend/cuda/jit/compiler.h"
#include "backend/transfer.h"
#include "core/fail.h"
#include "core/gpu/blocks.h"
#include "core/gpu/context.h"
#include "ir/queries.h"
#include "passes/share_scatter.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::cuda {
namespace {

using backend::counted;

class GridLaunch : public backend::Launch {
 public:
  /// Compiles for tensors whose memory starts on a whole vector. Others compile when they come.
  GridLaunch(const ir::Graph& graph, ir::Statement statement, GridPlan widest, Device device,
             const backend::Hardware& hardware)
      : statement_(std::move(statement)),
        widest_(std::move(widest)),
        device_(device),
        hardware_(hardware) {
    for (std::size_t i = 0; i < statement_.words.size(); ++i) {
      if (const auto* const check = std::get_if<ir::Check>(&statement_.words[i])) {
        fault_codes_.emplace_back(i, fault_code(check->fault, graph.nodes[check->node].label));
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
    driver().cuLaunchKernel(code->function(), plan.blocks, 1, 1, threads_per_block, 1, 1, 0,
                            context.stream, pointers.data(), nullptr);
  }

  std::int64_t heap_bytes() const override {
    // The statement and each grid plan have a copy of the body and of the operands.
    const std::size_t each = statement_.body.size() * sizeof(ir::Instruction) +
                             statement_.operands.size() * sizeof(ir::Access) +
                             widest_.parameters.size() * sizeof(std::uint64_t);
    return static_cast<std::int64_t>(2 * each + variants_.size() * (sizeof(Variant) + each));
  }

 private:
  struct Variant {
    GridPlan plan;
    std::shared_ptr<const Code> code;
  };

  /// The one with the widest vectors that these addresses allow.
  Variant& variant_for(const std::uintptr_t* addresses) {
    int lanes = widest_.spec.lanes;
    for (std::size_t k = 0; k < widest_.operands.size(); ++k) {
      const ir::Access& operand = widest_.operands[k];
      if (!operand.memory() || widest_.spec.operands[k].stride_kind != StrideKind::unit) continue;
      while (lanes > 1 && addresses[k] % (lanes * operand.unit()) != 0) lanes /= 2;
    }
    if (const auto found = variants_.find(lanes); found != variants_.end()) return found->second;
    GridPlan plan = plan_grid(statement_, hardware_, lanes);
    std::shared_ptr<const Code> code = code_for(device_, plan.spec);
    return variants_.emplace(lanes, Variant{std::move(plan), std::move(code)}).first->second;
  }

  ir::Statement statement_;
  GridPlan widest_;
  Device device_;
  backend::Hardware hardware_;
  std::vector<std::pair<std::size_t, std::uint32_t>> fault_codes_;  ///< for the words of checks
  std::map<int, Variant> variants_;                                 ///< by lanes
};

class CudaPlan : public backend::LaunchPlan {
 public:
  CudaPlan(const ir::Statement& statement, Device device, const backend::Hardware& hardware)
      : grid_(plan_grid(statement, hardware)), device_(device), hardware_(hardware) {
    statements = {&statement, 1};
    operands = grid_.operands;
    why_it_ends = "on a GPU, each loop is launched alone";
  }

  void describe(backend::Explanation& out) const override {
    const GridSpec& spec = grid_.spec;
    const std::string kinds[] = {
        fmt::format("flat, up to {} a vector", counted(spec.lanes, "lane")),
        fmt::format("transposed, {} by {} in shared memory", spec.tile_rows, spec.tile_columns),
        fmt::format("reduced, {} a result", counted(spec.partials, "thread")),
        "ordered, 1 thread an item"};
    out.heading(statements[0]);
    out.line("  grid    {}, over {}, in {} of {} threads, with {}-bit indices",
             kinds[static_cast<int>(spec.kind)], to_string(grid_.sizes),
             counted(grid_.blocks, "thread block"), threads_per_block, spec.wide ? 64 : 32);
    out.list(statements[0], operands);
    out.code([&] { return llvm_ir_for(spec); }, [&] { return ptx_for(spec); });
  }

  backend::Launch::Pointer compile(const ir::Graph& graph,
                                   core::ArenaAllocator arena) const override {
    return backend::Launch::Pointer(
        arena.new_object<GridLaunch>(graph, statements[0], grid_, device_, hardware_));
  }

 private:
  GridPlan grid_;
  Device device_;
  backend::Hardware hardware_;
};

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

struct CudaBackend : backend::Backend {
  std::string describe(Device device) const override { return name(device); }

  std::vector<std::unique_ptr<backend::LaunchPlan>> plan(
      ir::Program& program, Device device, const backend::PlanOptions& options) const override {
    const backend::Hardware hardware = options.hardware.value_or(backend::Hardware{});
    std::vector<std::unique_ptr<backend::LaunchPlan>> plans;
    for (ir::Statement& statement : program.statements) {
      if (is_scatter(statement))
        passes::share_scatter(statement, scatter_parts(statement), program.numbers);
      auto transfer = backend::plan_transfer(program, statement, device);
      plans.push_back(transfer ? std::move(transfer)
                               : std::make_unique<CudaPlan>(statement, device, hardware));
    }
    return plans;
  }
};

}  // namespace

const backend::Backend& the_backend() {
  return detail::lazy([] { return CudaBackend(); });
}

}  // namespace ridgeline::cuda
