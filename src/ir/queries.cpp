#include "ir/queries.h"

#include <cstdlib>

#include "core/match.h"

namespace ridgeline::ir {
namespace {

using core::match;

/// Philox's ten rounds, shared among the eight draws that they give.
constexpr int draw_cost = 16;

/// What an instruction's operation means to passes.
struct Facts {
  std::size_t* operand = nullptr;
  std::size_t* word = nullptr;
  int cost = 0;
  bool has_value = true;
  bool has_state = false;
};

Facts facts_of(Instruction& instruction) {
  return match(
      instruction.operation, [](inst::Apply it) { return Facts{.cost = info(it.primitive).cost}; },
      [](inst::Constant) { return Facts{}; }, [](inst::Parameter) { return Facts{}; },
      [](inst::Number& it) { return Facts{.word = &it.word}; },
      [](inst::Load& it) { return Facts{&it.operand}; },
      [](inst::Gather& it) { return Facts{.operand = &it.operand, .cost = 2}; },
      [](inst::Count& it) { return Facts{&it.operand}; },
      [](inst::Draw& it) { return Facts{.operand = &it.operand, .cost = draw_cost}; },
      [](inst::CheckNonzero& it) { return Facts{.word = &it.word, .cost = 2}; },
      [](inst::CheckIndex& it) { return Facts{.word = &it.word, .cost = 3}; },
      [](inst::Scan) { return Facts{.cost = 4, .has_state = true}; },
      [](inst::Scatter) { return Facts{.cost = 4, .has_value = false}; },
      [](inst::Prefetch& it) { return Facts{.operand = &it.operand, .has_value = false}; },
      [](inst::Store& it) { return Facts{.operand = &it.operand, .has_value = false}; },
      [](inst::Reduce) { return Facts{.has_value = false}; });
}

/// The bytes that an access spans if it leaves out its strides that are multiples of `period`.
core::Extent extent_modulo(Ints sizes, const Access& access, std::int64_t period) {
  core::Extent span{access.offset, access.offset + access.unit()};
  const auto add_dimension = [&](std::int64_t size, std::int64_t elements) {
    const std::int64_t stride = elements * access.unit();
    if (period == 0 || stride % period != 0)
      (stride < 0 ? span.begin : span.end) += stride * (size - 1);
  };
  for (std::size_t d = 0; d < sizes.size(); ++d) add_dimension(sizes[d], access.strides[d]);
  if (const Indexed* const it = access.indexed()) add_dimension(it->size, it->stride);
  return span;
}

}  // namespace

std::optional<int> independent_run(const Domain& domain) {
  return match(
      domain.innermost, [](Parallel) { return std::optional<int>(); },
      [](Reduced it) { return std::optional(it.partials); },
      [](Scanned) { return std::optional(1); }, [](Scattered) { return std::optional(1); });
}

std::size_t parallel_rank(const Domain& domain) {
  return domain.sizes.size() - (independent_run(domain) ? 1 : 0);
}

bool is_pointwise(const Statement& statement) { return is_parallel(statement.domain); }

bool is_idempotent(const Statement& statement) {
  const std::span<const Access> reads = statement.reads();
  return !is_scatter(statement) &&
         std::ranges::find_first_of(reads, statement.writes()) == reads.end();
}

bool must_run(const Statement& statement) {
  return std::ranges::any_of(statement.body, &Instruction::as<inst::CheckIndex>);
}

std::vector<std::int32_t> used_slots(const Program& program) {
  std::vector<std::int32_t> slots;
  for (const Statement& statement : program.statements) {
    for (const Word& word : statement.words) {
      if (const auto* const use = std::get_if<NumberUse>(&word)) slots.push_back(use->slot);
    }
    for (const Access& access : statement.operands) {
      if (const auto* const it = std::get_if<Counted>(&access.source))
        slots.push_back(it->start_slot);
    }
  }
  return slots;
}

bool crosses(const Access& access) {
  return !access.indexed() && std::ranges::any_of(access.strides, [&](std::int64_t stride) {
    return stride != 0 && std::abs(stride) < std::abs(access.strides.back());
  });
}

bool is_copy(const Statement& statement) {
  return statement.body.size() == 2 && statement.body[0].as<inst::Load>() &&
         is_pointwise(statement);
}

std::vector<std::size_t> written_arguments(const Program& program) {
  std::vector<std::size_t> positions;
  for (const Buffer& buffer : program.buffers) {
    const auto* const argument = std::get_if<FromArgument>(&buffer.origin);
    if (argument != nullptr && buffer.written) positions.push_back(argument->position);
  }
  // An argument may have shifted buffers beside its own.
  std::ranges::sort(positions);
  positions.erase(std::ranges::unique(positions).begin(), positions.end());
  return positions;
}

core::Extent byte_extent(Ints sizes, const Access& access) {
  return extent_modulo(sizes, access, 0);
}

bool may_overlap(Ints sizes_a, const Access& a, Ints sizes_b, const Access& b) {
  if (!buffer_of(a) || buffer_of(a) != buffer_of(b)) return false;
  const core::Extent whole_a = byte_extent(sizes_a, a);
  const core::Extent whole_b = byte_extent(sizes_b, b);
  if (whole_a.end <= whole_b.begin || whole_b.end <= whole_a.begin) return false;

  // Interleaved views, such as two sets of columns, take different parts of each period.
  for (const std::int64_t stride : a.strides) {
    const std::int64_t period = std::abs(stride) * a.unit();
    if (period == 0) continue;
    const core::Extent part_a = extent_modulo(sizes_a, a, period);
    const core::Extent part_b = extent_modulo(sizes_b, b, period);
    const std::int64_t gap = ((part_b.begin - part_a.begin) % period + period) % period;
    if (gap >= part_a.end - part_a.begin && gap + part_b.end - part_b.begin <= period) return false;
  }
  return true;
}

bool overwrites(std::span<const Statement> later, const Statement& earlier) {
  const Access& target = earlier.operands.front();
  const core::Extent wanted = byte_extent(earlier.domain.sizes, target);
  core::Extent hull{INT64_MAX, INT64_MIN};
  std::int64_t bytes = 0;
  for (const Statement& it : later) {
    const Dims& sizes = it.domain.sizes;
    const Access& write = it.operands.front();
    if (is_scatter(it) || buffer_of(write) != buffer_of(target)) return false;
    if (sizes == earlier.domain.sizes && write == target) return true;
    const auto overlaps = [&](const Statement& other) {
      return may_overlap(other.domain.sizes, other.operands.front(), sizes, write);
    };
    if (core::overlaps_itself(sizes, write.strides) || std::any_of(later.data(), &it, overlaps))
      return false;
    // Disjoint writes leave no gap if they have as many bytes as their hull.
    const core::Extent extent = byte_extent(sizes, write);
    hull = {std::min(hull.begin, extent.begin), std::max(hull.end, extent.end)};
    bytes += core::numel(sizes) * write.unit();
    if (bytes == hull.end - hull.begin && hull.begin <= wanted.begin && wanted.end <= hull.end)
      return true;
  }
  return false;
}

std::optional<std::int32_t> index_of(const Instruction& instruction) {
  if (instruction.as<inst::Gather>()) return instruction.inputs[0];
  return instruction.as<inst::Scatter>() ? std::optional(instruction.inputs[1]) : std::nullopt;
}

References references(const Instruction& instruction) {
  Instruction copy = instruction;
  const Facts facts = facts_of(copy);
  if (facts.operand != nullptr) return {.operand = *facts.operand};
  return facts.word != nullptr ? References{.word = *facts.word} : References{};
}

Instruction renumbered(Instruction instruction, std::size_t position) {
  const Facts facts = facts_of(instruction);
  if (facts.operand != nullptr) *facts.operand = position;
  if (facts.word != nullptr) *facts.word = position;
  return instruction;
}

void renumber(Body& body, const std::function<std::size_t(std::size_t)>& operand,
              const std::function<std::size_t(std::size_t)>& word) {
  for (Instruction& instruction : body) {
    const Facts facts = facts_of(instruction);
    if (facts.operand != nullptr) *facts.operand = operand(*facts.operand);
    if (facts.word != nullptr) *facts.word = word(*facts.word);
  }
}

std::vector<bool> varying(const Body& body, const std::function<bool(std::size_t)>& moves) {
  std::vector<bool> varies;
  for (Instruction instruction : body) {
    const Facts facts = facts_of(instruction);
    varies.push_back(!facts.has_value || facts.has_state ||
                     (facts.operand != nullptr && moves(*facts.operand)) ||
                     std::ranges::any_of(instruction.inputs, [&](auto at) { return varies[at]; }));
  }
  return varies;
}

Body varying_part(const Body& body, const std::function<bool(std::size_t)>& moves) {
  const std::vector<bool> varies = varying(body, moves);
  Body part;
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (varies[i]) part.push_back(body[i]);
  }
  return part;
}

int cost(std::span<const Instruction> body) {
  int total = 0;
  for (Instruction instruction : body) total += facts_of(instruction).cost;
  return total;
}

std::size_t code_size(std::span<const Instruction> body) {
  // What costs more than a draw is a math function: a polynomial, or a call with its spills.
  constexpr std::size_t size_of_function = 10;
  std::size_t total = 0;
  for (Instruction it : body) total += facts_of(it).cost > draw_cost ? size_of_function : 1;
  return total;
}

}  // namespace ridgeline::ir
