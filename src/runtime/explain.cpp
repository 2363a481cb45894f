#include "runtime/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "backend/cpu/jit/code_cache.h"
#include "backend/cuda/jit/code_cache.h"
#include "ridgeline/threads.h"
#include "runtime/schedule.h"

namespace ridgeline::runtime {
namespace {

using cpu::CodeSpec;

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

class Explainer {
 public:
  Explainer(const KernelImpl& kernel, const Schedule& schedule, ExplainOptions options)
      : graph_(kernel.graph), schedule_(schedule), options_(options) {}

  std::string text() {
    const cpu::Target& target = cpu::host_target();
    line("{} for {}", counted(std::ssize(schedule_.groups), "fusion group"),
         schedule_.device != Device{}
             ? name(schedule_.device)
             : fmt::format("{} ({}-bit vectors, {})", target.processor, 8 * target.vector_bytes,
                           counted(get_num_threads(), "thread")));
    for (std::size_t i = 0; i < schedule_.groups.size(); ++i) {
      const auto band = std::ranges::find(schedule_.bands, i, &cpu::Band::first_group);
      if (band != schedule_.bands.end()) describe_band(*band);
      describe_group(i);
    }
    return std::move(text_);
  }

 private:
  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Values>(values)...);
    text_ += '\n';
  }

  std::string buffer_name(std::int32_t index) const {
    const ir::Buffer& buffer = schedule_.trace.buffers[index];
    if (buffer.kind == ir::Buffer::Kind::argument) return graph_.inputs[buffer.source].name;
    if (buffer.kind == ir::Buffer::Kind::captured) return fmt::format("constant {}", buffer.source);
    if (buffer.kind == ir::Buffer::Kind::counter)
      return buffer.dtype == DType::int16 ? "dropout draws" : "indices";
    const std::vector<ir::TensorValue>& outputs = schedule_.trace.outputs;
    const auto output = std::ranges::find(outputs, index, &ir::TensorValue::buffer);
    return output != outputs.end() ? fmt::format("output {}", output - outputs.begin())
                                   : fmt::format("temporary {}", index);
  }

  void describe_band(const cpu::Band& band) {
    line(
        "\ngroups {} to {} share one pass over memory: they take turns on {} of {}, {}, and keep "
        "their temporaries in {} bytes",
        band.first_group + 1, band.first_group + band.members.size(),
        counted(band.block_count(), "block"), counted(band.rows.block, "row"),
        band.block_count() > band.blocks_per_task ? "threaded" : "on one thread",
        band.scratch_bytes);
  }

  void describe_group(std::size_t index) {
    const passes::Group& group = schedule_.groups[index];
    std::vector<std::string> names;
    names.reserve(group.nodes.size());
    for (const std::int32_t node : group.nodes) {
      names.push_back(node < 0 ? "a returned number" : graph_.nodes[node].overload.name());
    }
    line("\ngroup {}: {}", index + 1, fmt::join(names, ", "));
    if (const std::optional<Transfer> transfer = as_transfer(schedule_, group)) {
      line("  copy    {} between devices", counted(transfer->bytes, "byte"));
      describe_operands(group, transfer->operands);
    } else if (schedule_.device == Device{}) {
      describe_loops(group, schedule_.loops[index]);
    } else {
      describe_grid(group, cuda::plan_grid(group, schedule_.grid_limits));
    }
  }

  void describe_grid(const passes::Group& group, const cuda::GridPlan& grid) {
    const cuda::GridSpec& spec = grid.spec;
    const std::string nests[] = {
        fmt::format("flat, up to {} a vector", counted(spec.lanes, "lane")),
        fmt::format("tiled, {} by {} in shared memory", spec.tile_rows, spec.tile_columns),
        fmt::format("reduced, {} a result", counted(spec.reduction.ways, "thread"))};
    line("  grid    {}, over {}, in {} of {} threads, with {}-bit indices",
         nests[static_cast<int>(spec.nest)], to_string(grid.sizes), counted(grid.blocks, "block"),
         cuda::threads_per_block, spec.wide ? 64 : 32);
    describe_operands(group, grid.operands);
    if (options_.assembly) line("\n{}", cuda::ptx_for(spec));
  }

  void describe_loops(const passes::Group& group, const cpu::LoopPlan& loops) {
    core::Dims sizes;
    core::Dims block;
    for (const cpu::Axis& axis : loops.axes) {
      sizes.push_back(axis.size);
      block.push_back(axis.block);
    }
    constexpr std::string_view kinds[] = {"flat", "tiled", "widened", "reduced"};
    line("  loop    {} over {}, in {} of {}, {}", kinds[static_cast<int>(loops.kind)],
         to_string(sizes), counted(loops.block_count, "block"), to_string(block),
         loops.block_count > loops.blocks_per_task ? "threaded" : "on one thread");
    describe_operands(group, loops.operands);
    for (const cpu::Pass& pass : loops.passes) describe_pass(pass, loops);
  }

  void describe_operands(const passes::Group& group, std::span<const ir::Access> operands) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const ir::Access& operand = operands[k];
      line("  {:<7} {}: {}strides {}", k < group.write_count ? "writes" : "reads",
           buffer_name(operand.buffer),
           operand.counter ? "" : fmt::format("{}, ", name(operand.dtype)),
           to_string(operand.strides));
    }
  }

  void describe_pass(const cpu::Pass& pass, const cpu::LoopPlan& loops) {
    const CodeSpec& code = pass.code;
    const auto slot_name = [&](std::size_t k) {
      const std::int32_t operand = pass.slots[k].operand;
      return operand < 0 ? "a stage" : buffer_name(loops.operands[operand].buffer);
    };
    const bool is_main = pass.slots.front().operand == 0 && code.nest <= CodeSpec::Nest::reduce;
    std::string action = code.reduction ? "reduce" : "compute";
    if (!is_main) {
      constexpr std::string_view verbs[] = {"move", "reduce", "transpose", "interleave", "pack"};
      action = fmt::format("{} {} to {}", verbs[static_cast<int>(code.nest)], slot_name(1),
                           slot_name(0));
    }
    line("  pass    {}: {} of {}{}{}", action, counted(code.unroll, "vector"),
         counted(code.lanes, "lane"), code.streaming ? ", streaming stores" : "",
         code.in_place ? ", in place" : "");
    if (options_.assembly) line("\n{}", cpu::assembly_for(code));
  }

  const ir::Graph& graph_;
  const Schedule& schedule_;
  ExplainOptions options_;
  std::string text_;
};

}  // namespace

std::string explain(const KernelImpl& kernel, std::span<const Argument> arguments,
                    ExplainOptions options) {
  return Explainer(kernel, make_schedule(kernel, arguments), options).text();
}

}  // namespace ridgeline::runtime
