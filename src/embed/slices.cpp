#include "embed/slices.h"

#include <ranges>
#include <set>

#include "ir/queries.h"

namespace ridgeline::embed {
namespace {

/// The statements for which `is_wanted` holds, and those that make the intermediate values which
/// they need.
Slice slice_for(const ir::Program& program, const std::function<bool(std::size_t)>& is_wanted) {
  std::vector<bool> is_needed(program.buffers.size(), false);
  Slice slice;
  for (std::size_t i = program.statements.size(); i-- > 0;) {
    const ir::Statement& statement = program.statements[i];
    if (!is_wanted(i) && !is_needed[written_buffer(statement)]) continue;
    for (const ir::Access& access : statement.operands) {
      if (const std::optional<std::int32_t> buffer = buffer_of(access))
        is_needed[*buffer] = is_intermediate(program, *buffer);
    }
    slice.push_back(i);
  }
  std::ranges::reverse(slice);
  return slice;
}

/// Whether a caller could tell if it did not run.
bool has_effect(const ir::Program& program, std::size_t position) {
  const ir::Statement& statement = program.statements[position];
  return must_run(statement) || !is_intermediate(program, written_buffer(statement));
}

/// The tensors of the caller's that the slice reaches, and that the program writes. Views at a
/// varying index count as their whole tensor. All checks count as one more, numbered -1, so that
/// the writes which wait for them still do.
std::set<std::int32_t> shared_state(const ir::Program& program, const Slice& slice) {
  const auto whole = [&](std::int32_t buffer) {
    return program.buffers[buffer].shift ? program.buffers[buffer].shift->whole : buffer;
  };
  std::set<std::int32_t> written;
  for (const ir::Statement& it : program.statements) written.insert(whole(written_buffer(it)));
  std::set<std::int32_t> state;
  for (const std::size_t i : slice) {
    if (program.statements[i].waits_for_checks) state.insert(-1);
    for (const ir::Access& access : program.statements[i].operands) {
      const std::optional<std::int32_t> buffer = buffer_of(access);
      if (buffer && !is_intermediate(program, *buffer) && written.contains(whole(*buffer)))
        state.insert(whole(*buffer));
    }
  }
  const auto waits = [](const ir::Statement& it) { return it.waits_for_checks; };
  const auto checks = [&](std::size_t i) { return must_run(program.statements[i]); };
  if (std::ranges::any_of(program.statements, waits) && std::ranges::any_of(slice, checks))
    state.insert(-1);
  return state;
}

}  // namespace

bool is_intermediate(const ir::Program& program, std::int32_t buffer) {
  return !program.buffers[buffer].is_external() &&
         std::ranges::count(program.outputs, buffer, &ir::TensorValue::buffer) == 0;
}

void drop_dead_code(ir::Program& program) {
  std::vector<ir::Statement> statements;
  for (const std::size_t i : slice_for(program, std::bind_front(has_effect, std::cref(program))))
    statements.push_back(std::move(program.statements[i]));
  program.statements = std::move(statements);

  std::vector<ir::Buffer> buffers;
  std::vector<std::optional<std::int32_t>> positions(program.buffers.size());
  const auto keep = [&](std::int32_t buffer) {
    if (!positions[buffer]) {
      positions[buffer] = static_cast<std::int32_t>(buffers.size());
      buffers.push_back(program.buffers[buffer]);
    }
    return *positions[buffer];
  };
  for (std::int32_t i = 0; i < std::ssize(program.buffers); ++i) {
    if (program.buffers[i].is_external()) keep(i);
  }
  for (ir::Buffer& buffer : buffers) {
    if (buffer.shift) buffer.shift->whole = *positions[buffer.shift->whole];
  }
  for (ir::TensorValue& output : program.outputs) output.buffer = keep(output.buffer);
  for (ir::Statement& statement : program.statements) {
    for (ir::Access& access : statement.operands) {
      if (const std::optional<std::int32_t> buffer = buffer_of(access))
        move_to(access, keep(*buffer), 0);
    }
  }
  program.buffers = std::move(buffers);
}

std::vector<Slice> independent_slices(const ir::Program& program) {
  struct Group {
    std::set<std::size_t> effects;
    std::set<std::int32_t> state;
  };
  std::vector<Group> groups;
  for (std::size_t i = 0; i < program.statements.size(); ++i) {
    if (!has_effect(program, i)) continue;
    Group group{{i},
                shared_state(program, slice_for(program, [&](std::size_t it) { return it == i; }))};
    std::erase_if(groups, [&](Group& other) {
      const bool meet =
          std::ranges::any_of(other.state, [&](auto it) { return group.state.contains(it); });
      if (meet) {
        group.effects.merge(other.effects);
        group.state.merge(other.state);
      }
      return meet;
    });
    groups.push_back(std::move(group));
  }
  std::vector<Slice> slices;
  slices.reserve(groups.size());
  for (const Group& group : groups)
    slices.push_back(
        slice_for(program, [&](std::size_t it) { return group.effects.contains(it); }));
  return slices;
}

}  // namespace ridgeline::embed
