#include "backend/transfer.h"

#include "core/transfer.h"
#include "ir/queries.h"
#include "passes/domain.h"

namespace ridgeline::backend {
namespace {

struct Transfer : Launch {
  explicit Transfer(std::int64_t bytes) : bytes(bytes) {}

  void run(const LaunchArguments& arguments) override {
    const auto operand = [&](std::size_t k) {
      const Tensor& tensor = *arguments.tensors[k];
      const auto start = reinterpret_cast<std::uintptr_t>(tensor.data());
      return core::BytesOf{tensor, static_cast<std::int64_t>(arguments.addresses[k] - start)};
    };
    core::copy_bytes(operand(0), operand(1), bytes);
  }

  std::int64_t bytes;
};

struct TransferPlan : LaunchPlan {
  std::int64_t bytes() const {
    return core::numel(statements[0].domain.sizes) * operands[0].unit();
  }

  void describe(Explanation& out) const override {
    out.heading(statements[0]);
    out.line("  copy    {} between devices", counted(bytes(), "byte"));
    out.list(statements[0], operands);
  }

  Launch::Pointer compile(const ir::Graph& /*graph*/, core::ArenaAllocator arena) const override {
    return Launch::Pointer(arena.new_object<Transfer>(bytes()));
  }
};

}  // namespace

std::unique_ptr<LaunchPlan> plan_transfer(const ir::Program& program,
                                          const ir::Statement& statement, Device device) {
  if (!is_copy(statement)) return nullptr;
  const ir::Buffer& source = program.buffers[*buffer_of(statement.operands[1])];
  if (!source.is_external() || source.device == device) return nullptr;
  auto plan = std::make_unique<TransferPlan>();
  plan->statements = {&statement, 1};
  plan->operands = statement.operands;
  plan->why_it_ends = "it is a copy between devices";
  plan->reads_other_devices = true;
  ir::Domain domain = statement.domain;
  passes::simplify(domain, plan->operands);
  const auto is_dense = [](const ir::Access& it) {
    return it.strides.empty() || it.strides == Dims{1};
  };
  return std::ranges::all_of(plan->operands, is_dense) ? std::move(plan) : nullptr;
}

}  // namespace ridgeline::backend
