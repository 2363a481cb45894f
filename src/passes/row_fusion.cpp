#include "passes/row_fusion.h"

#include <utility>

#include "ir/queries.h"

namespace ridgeline::passes {
namespace {

/// For each buffer, whether it is the caller's and is read.
std::vector<bool> find_inputs(const ir::Program& program) {
  std::vector<bool> is_input(program.buffers.size());
  for (const ir::Statement& statement : program.statements) {
    for (const ir::Access& read : statement.reads()) {
      if (const auto buffer = buffer_of(read))
        is_input[*buffer] = program.buffers[*buffer].is_external();
    }
  }
  return is_input;
}

/// Whether `reader` touches a buffer that `writer` writes.
bool uses_result(const ir::Statement& reader, const ir::Statement& writer) {
  return std::ranges::any_of(writer.writes(), [&](const ir::Access& write) {
    return std::ranges::count(reader.operands, buffer_of(write), ir::buffer_of) > 0;
  });
}

bool depend(const ir::Statement& a, const ir::Statement& b) {
  return uses_result(a, b) || uses_result(b, a);
}

/// Whether the two read the same buffer, all through their domains.
bool share_an_input(const ir::Statement& a, const ir::Statement& b) {
  return std::ranges::any_of(a.reads(), [&](const ir::Access& read) {
    return buffer_of(read) && std::ranges::count(read.strides, 0) == 0 &&
           std::ranges::count(b.operands, buffer_of(read), ir::buffer_of) > 0;
  });
}

/// Moves each reduction up to an earlier statement of its size that has the same input, if only
/// smaller ones lie between, so that the two can share a pass over that input.
///
///   before:  p = sum of g by rows;  s = sum of p;  q = sum of g * x by rows
///   after:   p = sum of g by rows;  q = sum of g * x by rows;  s = sum of p
void bring_reductions_together(std::span<ir::Statement> statements) {
  constexpr std::ptrdiff_t most_passed = 8;  // This keeps the pass linear.
  for (auto it = statements.begin(); it != statements.end(); ++it) {
    if (!is_reduction(*it) || must_run(*it)) continue;
    const std::int64_t size = core::numel(it->domain.sizes);
    const auto can_pass = [&](const ir::Statement& other) {
      return core::numel(other.domain.sizes) < size && !depend(other, *it);
    };
    auto place = it;
    while (place != statements.begin() && it - place < most_passed && can_pass(place[-1])) --place;
    if (place != statements.begin() && share_an_input(*it, place[-1]))
      std::rotate(place, it, it + 1);
  }
}

}  // namespace

BufferUses::BufferUses(const ir::Program& program) {
  for (const ir::Buffer& buffer : program.buffers) counts_.push_back(buffer.is_external() ? 1 : 0);
  for (const ir::TensorValue& output : program.outputs) ++counts_[output.buffer];
  for (const ir::Statement& statement : program.statements) {
    for (const ir::Access& operand : statement.operands) {
      if (const auto buffer = buffer_of(operand)) ++counts_[*buffer];
    }
  }
}

bool BufferUses::is_private(std::int32_t buffer, std::span<const ir::Statement> run) const {
  std::int64_t inside = 0;
  for (const ir::Statement& it : run)
    inside += std::ranges::count(it.operands, buffer, ir::buffer_of);
  return inside == counts_[buffer];
}

std::vector<RowRun> fuse_rows(ir::Program& program, Fusion fusion, const Objection& objection_to) {
  // Each statement that joins a run has the whole run analysed again, which is quadratic.
  constexpr std::size_t max_length = 24;
  if (fusion == Fusion::across_operators) bring_reductions_together(program.statements);
  std::vector<RowRun> runs;
  std::span<ir::Statement> rest = program.statements;
  const auto end_run = [&](std::size_t length, std::string_view reason) {
    runs.push_back({rest.first(length), reason});
    rest = rest.subspan(length);
  };
  const std::vector<bool> is_input = find_inputs(program);
  const auto updates_input = [&](const ir::Access& write) { return is_input[*buffer_of(write)]; };
  for (std::size_t length = 1; length < rest.size();) {
    const std::span<ir::Statement> tried = rest.first(length + 1);
    const ir::Statement& next = tried.back();
    if (length == max_length ||
        (fusion == Fusion::within_operators && next.nodes != tried[0].nodes)) {
      end_run(length, length == max_length ? "the band is full" : "operators are not to be fused");
      length = 1;
      continue;
    }
    // A scatter that was made in a temporary reaches the caller's data by an ordinary store.
    if (next.waits_for_checks || (std::ranges::any_of(tried.first(length), ir::is_scatter) &&
                                  std::ranges::any_of(next.writes(), updates_input))) {
      end_run(std::exchange(length, 1), "the next loop waits for all checks");
      continue;
    }
    const auto depends = [&](const auto& it) { return depend(it, next); };
    const std::string_view obstacle = objection_to(tried, finest_rows(tried));
    if (obstacle.empty()) {
      ++length;
    } else if (core::numel(next.domain.sizes) < core::numel(tried[0].domain.sizes) &&
               std::ranges::none_of(tried.first(length), depends)) {
      std::ranges::rotate(tried, tried.end() - 1);
      end_run(1, obstacle);
    } else {
      end_run(std::exchange(length, 1), obstacle);
    }
  }
  if (!rest.empty()) end_run(rest.size(), "");
  return runs;
}

}  // namespace ridgeline::passes
