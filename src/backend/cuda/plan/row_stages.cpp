#include "backend/cuda/plan/row_stages.h"

#include <utility>

#include "ir/combiner.h"
#include "ir/queries.h"
#include "passes/domain.h"

namespace ridgeline::cuda {
namespace {

using ir::Access;
using ir::Statement;

/// A reduction with one partial result is left to a single thread, which can hold a row this long.
constexpr std::int64_t longest_unshared_row = 16;
/// Each of a thread's elements gets its own copy of all the stages, and it has at least four.
constexpr std::size_t max_code_size = 512;

const ir::Reduced& order_of(const ir::Domain& domain) {
  return std::get<ir::Reduced>(domain.innermost);
}

/// The order's own batch, or a longer one that gives the same bits.
int batch_for(const Statement& reduction) {
  const auto [partials, batch] = order_of(reduction.domain);
  const ir::Instruction& write = reduction.body[reduction.values().size()];
  const ir::Reduction kind = write.as<ir::inst::Reduce>()->reduction;
  const bool is_one_batch =
      reduction.domain.sizes.back() <= std::int64_t{ir::Reduced::row_batch} * partials &&
      combiner_for(kind, write.dtype).state_size() == 1 &&
      reduction.body[write.inputs[0]].dtype == write.dtype;
  return is_one_batch || is_associative(kind, write.dtype) ? ir::Reduced::row_batch : batch;
}

/// Adds the statement, whose operands are `accesses` here.
void add_stage(RowStages& rows, const Statement& statement, const ir::Accesses& accesses,
               bool once_a_row) {
  GridSpec::Stage stage{.body = {},
                        .once_a_row = once_a_row,
                        .batch = is_reduction(statement) ? batch_for(statement) : 1};
  for (const Access& access : accesses) {
    if (std::ranges::count(rows.operands, access) == 0) rows.operands.push_back(access);
  }
  const auto position_of = [&](std::size_t k) -> std::size_t {
    return std::ranges::find(rows.operands, accesses[k]) - rows.operands.begin();
  };
  stage.body = statement.body;
  renumber(stage.body, position_of, [&](std::size_t word) { return rows.word_count + word; });
  if (is_reduction(statement)) stage.result = position_of(0);
  rows.stages.push_back(std::move(stage));
  rows.word_count += statement.words.size();
}

/// The part's operands with one stride after those of the rows' axes: along the row, or 0 if the
/// part has one element. Also gives that length, unless the part's dimensions do not merge.
std::optional<std::int64_t> flatten(const Statement& statement, passes::CommonRows::Part& part) {
  ir::Domain domain{part.row_sizes, statement.domain.innermost};
  const auto rank = std::ssize(part.operands.front().strides) - std::ssize(part.row_sizes);
  ir::Accesses within = part.operands;
  for (Access& access : within)
    access.strides.erase(access.strides.begin(), access.strides.begin() + rank);
  passes::simplify(domain, within);
  if (domain.sizes.size() > 1) return std::nullopt;
  const std::int64_t length = core::numel(domain.sizes);
  for (std::size_t k = 0; k < within.size(); ++k) {
    part.operands[k].offset = within[k].offset;
    part.operands[k].strides.resize(rank);
    part.operands[k].strides.push_back(length > 1 ? within[k].strides[0] : 0);
  }
  return length;
}

/// Whether `other` touches a buffer that `writer` writes, in any but the very same way.
bool crosses(std::span<const Access> writes, const ir::Accesses& other) {
  return std::ranges::any_of(writes, [&](const Access& write) {
    return std::ranges::any_of(other, [&](const Access& access) {
      return buffer_of(access) == buffer_of(write) && access != write;
    });
  });
}

/// The instructions that the one at `position` needs, and last itself.
ir::Body slice_for(const ir::Body& body, std::int32_t position) {
  ir::Body slice;
  std::vector<std::optional<std::int32_t>> copied(body.size());
  const std::function<std::int32_t(std::int32_t)> copy = [&](std::int32_t at) {
    if (copied[at]) return *copied[at];
    ir::Instruction instruction = body[at];
    for (const std::int32_t input : std::exchange(instruction.inputs, {}))
      instruction.inputs.push_back(copy(input));
    slice.push_back(instruction);
    return copied[at].emplace(slice.size() - 1);
  };
  copy(position);
  return slice;
}

/// `body` with `slice` in front, whose value stands for the loads of `operand`.
ir::Body with_slice(const ir::Body& body, std::size_t operand, const ir::Body& slice) {
  ir::Body result = slice;
  std::vector<std::int32_t> moved;
  for (ir::Instruction instruction : body) {
    const bool is_replaced = references(instruction).operand == operand;
    moved.push_back(static_cast<std::int32_t>(is_replaced ? slice.size() - 1 : result.size()));
    for (const std::int32_t input : std::exchange(instruction.inputs, {}))
      instruction.inputs.push_back(moved[input]);
    if (!is_replaced) result.push_back(instruction);
  }
  return result;
}

/// Says whether it did, and so left the operand unused.
bool try_rematerialise(RowStages& rows, std::size_t operand) {
  const auto stores = [&](const GridSpec::Stage& it) { return it.writes(operand); };
  const auto writer = std::ranges::find_if(rows.stages, stores);
  if (std::ranges::count_if(rows.stages, stores) != 1 || writer->reduce() == nullptr ||
      std::any_of(rows.stages.begin(), writer + 1,
                  [&](const auto& it) { return it.loads(operand); }))
    return false;
  const auto store = std::ranges::find(writer->body, operand,
                                       [](const auto& it) { return references(it).operand; });
  const ir::Body slice = slice_for(writer->body, store->inputs[0]);
  std::int64_t bytes = 0;
  for (const ir::Instruction& instruction : slice) {
    const std::optional<std::size_t> input = references(instruction).operand;
    if (!input || !rows.operands[*input].memory()) continue;
    if (std::any_of(writer, rows.stages.end(), [&](const auto& it) { return it.writes(*input); }))
      return false;
    if (moves_along_row(rows.operands[*input]) || rows.operands[*input].indexed())
      bytes += rows.operands[*input].unit();
  }
  std::size_t size = 0;
  for (const GridSpec::Stage& it : rows.stages)
    size += ir::code_size(it.body) + (it.loads(operand) ? ir::code_size(slice) : 0);
  if (bytes > rows.operands[operand].unit() || size > max_code_size) return false;

  // Only writes follow a write, so no instruction's input moves.
  writer->body.erase(store);
  for (GridSpec::Stage& stage : rows.stages) {
    if (stage.loads(operand)) stage.body = with_slice(stage.body, operand, slice);
  }
  return true;
}

}  // namespace

void rematerialise(RowStages& rows, const IsPrivate& is_private) {
  for (std::size_t k = rows.operands.size(); k-- > 0;) {
    const Access& access = rows.operands[k];
    if (!access.memory() || !moves_along_row(access) || !is_private(*buffer_of(access)) ||
        !try_rematerialise(rows, k))
      continue;
    rows.operands.erase(rows.operands.begin() + static_cast<std::ptrdiff_t>(k));
    for (GridSpec::Stage& stage : rows.stages)
      stage.renumber([&](std::size_t old) { return old > k ? old - 1 : old; });
  }
}

std::variant<RowStages, std::string_view> as_stages(std::span<const Statement> statements,
                                                    const passes::CommonRows& rows) {
  const auto reduction = std::ranges::find_if(statements, ir::is_reduction);
  if (reduction == statements.end() || std::ranges::any_of(statements, ir::is_scan) ||
      std::ranges::any_of(statements, ir::is_scatter))
    return "only reductions and pointwise loops can share a row";
  const std::int64_t length = reduction->domain.sizes.back();
  const int partials = order_of(reduction->domain).partials;
  if (length == 1 || (partials == 1 && length > longest_unshared_row))
    return "it does not reduce along rows";

  RowStages merged{.domain = {rows.sizes, reduction->domain.innermost}};
  merged.domain.sizes.push_back(length);
  std::vector<passes::CommonRows::Part> parts = rows.parts;
  std::size_t size = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Statement& it = statements[i];
    const std::optional<std::int64_t> own = flatten(it, parts[i]);
    if (is_reduction(it) ? own != length || order_of(it.domain).partials != partials
                         : own != length && own != 1)
      return "they have no rows of one length in common";
    for (std::size_t j = 0; j < i; ++j) {
      if (crosses({parts[i].operands.data(), it.write_count}, parts[j].operands) ||
          crosses({parts[j].operands.data(), statements[j].write_count}, parts[i].operands))
        return "a thread would need another's elements";
    }
    add_stage(merged, it, parts[i].operands, own == 1);
    size += ir::code_size(it.body);
  }
  const GridParameters at(merged.operands.size(), merged.word_count, rows.sizes.size(), true);
  if (size > max_code_size || at.count() > GridParameters::most) return "the CUDA kernel is full";
  return merged;
}

RowStages as_stage(const Statement& reduction) {
  RowStages rows{.domain = reduction.domain};
  add_stage(rows, reduction, reduction.operands, false);
  return rows;
}

}  // namespace ridgeline::cuda
