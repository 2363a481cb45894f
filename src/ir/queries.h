// The questions that passes and planners ask of the loop IR. They ask here, and do not test for
// variants themselves, so a new kind of dimension, access or instruction is answered for once.
#pragma once

#include <functional>

#include "core/match.h"
#include "ir/program.h"

namespace ridgeline::ir {

// What may be reordered, forwarded or done twice.

/// How many of the outer dimensions may be reordered, reversed, split and shared among threads.
std::size_t parallel_rank(const Domain& domain);
inline bool is_parallel(const Domain& domain) {
  return parallel_rank(domain) == domain.sizes.size();
}

/// How many neighbouring indices of the innermost dimension may run at once, if that has a limit.
std::optional<int> independent_run(const Domain& domain);

/// Whether each index writes elements of its own, from values of its own. Such a statement may be
/// cut anywhere, share a loop with another, and be rematerialised inside its readers.
bool is_pointwise(const Statement& statement);

// A statement that is not pointwise is one of these three.
inline bool is_reduction(const Statement& statement) {
  return std::holds_alternative<Reduced>(statement.domain.innermost);
}
inline bool is_scan(const Statement& statement) {
  return std::holds_alternative<Scanned>(statement.domain.innermost);
}
inline bool is_scatter(const Statement& statement) {
  return std::holds_alternative<Scattered>(statement.domain.innermost);
}

/// Whether running an index a second time leaves the same result.
bool is_idempotent(const Statement& statement);

/// Whether it has a check that must see every element, even one that nothing reads.
bool must_run(const Statement& statement);

/// Whether it only copies the bits of operand 1 to operand 0.
bool is_copy(const Statement& statement);

/// The slots of the numbers that the statements take.
std::vector<std::int32_t> used_slots(const Program& program);

// What memory an access can reach.

/// The buffer that it reaches, if it reaches memory.
inline std::optional<std::int32_t> buffer_of(const Access& access) {
  return access.memory() ? std::optional(access.memory()->buffer) : std::nullopt;
}

/// Whether the access's memory runs along another dimension than the innermost, which in a
/// simplified domain is the output's.
bool crosses(const Access& access);

/// Requires a statement with one write, as all have before fusion.
inline std::int32_t written_buffer(const Statement& it) { return *buffer_of(it.operands.front()); }

/// Makes an access to memory reach the same bytes through `buffer`, in which its own buffer starts
/// at `offset`.
inline void move_to(Access& access, std::int32_t buffer, std::int64_t offset) {
  core::match(access.source, [&](Strided& it) { it.buffer = buffer; }, [](Counted) {});
  access.offset += offset;
}

/// The positions of the call's arguments that the program writes to.
std::vector<std::size_t> written_arguments(const Program& program);

/// From the lowest byte that it touches to the highest, from the buffer's first element.
core::Extent byte_extent(Ints sizes, const Access& access);

/// False only if the two certainly touch no common byte. Both domains must be non-empty.
bool may_overlap(Ints sizes_a, const Access& a, Ints sizes_b, const Access& b);

/// True only if the first few of `later` certainly overwrite, between them, all that `earlier`
/// writes. Each has one write.
bool overwrites(std::span<const Statement> later, const Statement& earlier);

// What an instruction refers to, and what it costs.

/// Whether it is a `Store`, a `Reduce` or a `Scatter`.
inline bool is_write(const Instruction& it) {
  return it.as<inst::Store>() || it.as<inst::Reduce>() || it.as<inst::Scatter>();
}

/// The input that is the index of a `Gather` or a `Scatter`.
std::optional<std::int32_t> index_of(const Instruction& instruction);

struct References {
  std::optional<std::size_t> operand{};
  std::optional<std::size_t> word{};
};
References references(const Instruction& instruction);

/// The same instruction for a statement in which its operand or its word has `position`.
Instruction renumbered(Instruction instruction, std::size_t position);

/// Moves all the body's operands and words to the positions that these give for their present ones.
void renumber(Body& body, const std::function<std::size_t(std::size_t)>& operand,
              const std::function<std::size_t(std::size_t)>& word = std::identity());

/// For each instruction, whether it must run again when the operands for which `moves` holds step
/// to other elements. The rest may be hoisted out of that loop.
std::vector<bool> varying(const Body& body, const std::function<bool(std::size_t)>& moves);

/// The varying instructions, for `cost` alone. Their inputs are not renumbered, so it cannot run.
Body varying_part(const Body& body, const std::function<bool(std::size_t)>& moves);

/// About how many machine instructions one vector takes, loads and stores aside.
int cost(std::span<const Instruction> body);

/// About how much machine code the body becomes, in instructions of the simplest kind.
std::size_t code_size(std::span<const Instruction> body);

}  // namespace ridgeline::ir
