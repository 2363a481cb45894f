#include "embed/rows.h"

#include "core/fail.h"
#include "ir/print.h"
#include "ir/queries.h"

namespace ridgeline::embed {
namespace {

/// The more open sizes and loops vary in a statement, the more it says about the rows.
std::pair<int, std::size_t> detail_of(std::span<const Loop> loops) {
  int powers = 0;
  for (const Loop& loop : loops) {
    for (std::size_t i = 0; i < max_sizes; ++i) powers += loop.size.power_of(i);
  }
  return {powers, std::ranges::count_if(loops, &Loop::varies)};
}

/// Loops that do not vary, as one operand has them. `unit` is what a stride of one adds to its
/// offset.
Layout layout_of(std::span<const Loop> loops, std::size_t operand, std::int64_t unit) {
  Layout layout;
  for (const Loop& loop : loops) {
    layout.sizes.push_back(loop.size.factor);
    layout.strides.push_back(loop.strides[operand].factor / unit);
  }
  return layout;
}

}  // namespace

Rows::Target Rows::Target::of(const ir::Access& access) {
  const std::optional<std::int32_t> buffer = ir::buffer_of(access);
  return {!buffer, buffer ? *buffer : std::get<ir::Counted>(access.source).start_slot};
}

Rows::Rows(const ir::Graph& graph, const Probes& probes, const Slice& slice)
    : graph_(graph), probes_(probes), row_(probes.program()) {
  row_.statements.clear();
  for (const std::size_t i : slice) row_.statements.push_back(probes.program().statements[i]);
  add_statements(slice);
  std::erase_if(row_.outputs,
                [&](const auto& it) { return !reaches_.contains({false, it.buffer}); });
  for (const auto& [target, reach] : reaches_) {
    if (!target.is_count) add_buffer(target.position, reach);
  }
  merge_dimensions();
}

std::vector<Loop> Rows::loops_of(std::size_t statement) const {
  const ir::Statement& first = probes_.program().statements[statement];
  std::vector<Loop> loops(first.domain.sizes.size());
  for (std::size_t d = 0; d < loops.size(); ++d) {
    loops[d].size =
        probes_.fit([&](const auto& it) { return it.statements[statement].domain.sizes[d]; });
    loops[d].strides.resize(first.operands.size());
    // The strides of a dimension with one index mean nothing.
    for (std::size_t k = 0; k < first.operands.size() && first.domain.sizes[d] > 1; ++k) {
      loops[d].strides[k] = probes_.fit([&](const auto& it) {
        const ir::Access& access = it.statements[statement].operands[k];
        return access.strides[d] * access.unit();
      });
    }
  }
  if (!is_parallel(first.domain) && loops.back().varies()) {
    fail<NotRows>("{} works along it, or along a dimension outside it",
                  ir::operator_names(graph_, first));
  }
  return loops;
}

/// It starts with the statement that says the most, and goes on to those that share a tensor with
/// earlier ones, whose steps then show how to divide their loops.
void Rows::add_statements(const Slice& slice) {
  std::map<std::size_t, std::vector<Loop>> waiting;
  for (std::size_t i = 0; i < slice.size(); ++i) waiting[i] = loops_of(slice[i]);
  const auto has_known_steps = [&](const ir::Access& access) {
    const auto known = reaches_.find(Target::of(access));
    return known != reaches_.end() && known->second.steps != Steps(sizes_.size());
  };
  const auto priority = [&](const auto& entry) {
    return std::pair(std::ranges::any_of(row_.statements[entry.first].operands, has_known_steps),
                     detail_of(entry.second));
  };
  std::vector<Loop> finest;
  if (!waiting.empty()) finest = std::ranges::max_element(waiting, {}, priority)->second;
  std::erase_if(finest, std::not_fn(&Loop::varies));
  sizes_ = rows_of(std::move(finest), probes_);
  while (!waiting.empty()) {
    auto next = waiting.extract(std::ranges::max_element(waiting, {}, priority));
    add_statement(next.key(), std::move(next.mapped()));
  }
}

void Rows::add_statement(std::size_t position, std::vector<Loop> loops) {
  ir::Statement& statement = row_.statements[position];
  const auto refuse = [&] {
    fail<NotRows>("{} goes through it otherwise than the rest of the kernel",
                  statement.nodes.empty() ? "an output" : ir::operator_names(graph_, statement));
  };
  std::vector<const Steps*> known;
  for (const ir::Access& access : statement.operands) {
    const auto found = reaches_.find(Target::of(access));
    known.push_back(found != reaches_.end() ? &found->second.steps : nullptr);
  }
  const std::optional<DividedLoops> parts =
      divide(std::move(loops), parallel_rank(statement.domain), sizes_, known, probes_);
  if (!parts) refuse();
  if (parts->has_last) growing_statements_.push_back(position);
  for (std::size_t k = 0; k < statement.operands.size(); ++k) {
    ir::Access& access = statement.operands[k];
    // A program without rows stays exactly as it is.
    if (sizes_ != Steps{{1}}) {
      Layout inner = layout_of(parts->inner, k, access.unit());
      statement.domain.sizes = std::move(inner.sizes);
      access.strides = std::move(inner.strides);
    }
    Reach own{parts->steps[k], {}};
    if (access.memory()) own.first_row = ir::byte_extent(statement.domain.sizes, access);
    Reach& reach = reaches_.emplace(Target::of(access), own).first->second;
    if (reach.steps != own.steps) refuse();
    reach.first_row = {std::min(reach.first_row.begin, own.first_row.begin),
                       std::max(reach.first_row.end, own.first_row.end)};
    reach.is_written |= k < statement.write_count;
  }
}

void Rows::add_buffer(std::int32_t position, const Reach& reach) {
  // What is written must have a part for each row. An intermediate value may be the same along a
  // dimension, since each piece computes it again.
  std::vector<std::size_t> moving;
  for (std::size_t r = 0; r < sizes_.size() && reach.is_written; ++r) {
    if (reach.steps[r].factor != 0) {
      moving.push_back(r);
    } else if (sizes_[r] != Monomial{1} && !is_intermediate(probes_.program(), position)) {
      fail<NotRows>("the kernel also writes a tensor that lacks it");
    }
  }
  std::ranges::sort(moving, {},
                    [&](std::size_t r) { return std::abs(probes_.first_value(reach.steps[r])); });
  Monomial inner{reach.first_row.end - reach.first_row.begin};
  for (const std::size_t r : moving) {
    if (!probes_.covers(reach.steps[r], inner)) fail<NotRows>("one row reads or writes another");
    inner = reach.steps[r] * sizes_[r];
  }

  ir::Buffer& buffer = row_.buffers[position];
  const Monomial item{itemsize(buffer.dtype)};
  std::vector<Loop> loops;
  for (std::size_t d = 0; d < buffer.layout.sizes.size(); ++d) {
    const auto fit = [&](Dims Layout::* part) {
      return probes_.fit([&](const auto& it) { return (it.buffers[position].layout.*part)[d]; });
    };
    const Monomial stride = buffer.layout.sizes[d] > 1 ? fit(&Layout::strides) * item : Monomial{};
    loops.push_back({fit(&Layout::sizes), {stride}});
  }
  if (std::ranges::none_of(loops, &Loop::varies) && reach.steps == Steps(sizes_.size())) return;
  const std::size_t rank = loops.size();
  const std::optional<DividedLoops> parts =
      divide(std::move(loops), rank, sizes_, std::array{&reach.steps}, probes_);
  if (!parts || parts->steps[0] != reach.steps)
    fail<NotRows>("the kernel goes through a tensor otherwise than its rows lie");
  buffer.layout = layout_of(parts->inner, 0, item.factor);
  if (parts->has_last) growing_buffers_.push_back(position);
}

void Rows::merge_dimensions() {
  for (std::size_t r = sizes_.size() - 1; r-- > 0;) {
    const auto continues = [&](const auto& entry) {
      const std::vector<Monomial>& steps = entry.second.steps;
      return steps[r] == steps[r + 1] * sizes_[r + 1];
    };
    if (!std::ranges::all_of(reaches_, continues)) continue;
    const auto outer = static_cast<std::ptrdiff_t>(r);
    sizes_[r + 1] = sizes_[r] * sizes_[r + 1];
    sizes_.erase(sizes_.begin() + outer);
    for (auto& [target, reach] : reaches_) reach.steps.erase(reach.steps.begin() + outer);
  }
}

ir::Program Rows::piece(std::int64_t count) const {
  ir::Program program = row_;
  for (const std::size_t i : growing_statements_) program.statements[i].domain.sizes[0] = count;
  for (const std::int32_t i : growing_buffers_) program.buffers[i].layout.sizes[0] = count;
  for (ir::TensorValue& output : program.outputs)
    output.layout = program.buffers[output.buffer].layout;
  return program;
}

}  // namespace ridgeline::embed
