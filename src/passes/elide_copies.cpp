#include "passes/elide_copies.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/queries.h"
#include "passes/domain.h"

namespace ridgeline::passes {
namespace {

using ir::Statement;

/// What the statements do with one buffer.
struct Uses {
  std::set<std::size_t> statements{};
  std::size_t writes = 0;
  std::int64_t written_elements = 0;  ///< counted once for each write, and at most the largest int
  bool has_ordered_write = false;     ///< by a scatter or a scan
  bool is_output = false;

  void add_writes(std::size_t count, std::int64_t elements, bool are_ordered) {
    writes += count;
    written_elements += std::min(elements, INT64_MAX - written_elements);
    has_ordered_write |= are_ordered;
  }
};

bool is_ordered(const Statement& statement) { return is_scan(statement) || is_scatter(statement); }

class Elider {
 public:
  explicit Elider(ir::Program& program)
      : program_(program),
        statements_(program.statements),
        uses_(program.buffers.size()),
        is_dropped_(statements_.size()) {
    for (const ir::TensorValue& output : program.outputs) uses_[output.buffer].is_output = true;
    for (std::size_t i = 0; i < statements_.size(); ++i) {
      const Statement& it = statements_[i];
      for (const Access& access : it.operands) {
        if (buffer_of(access)) uses_[*buffer_of(access)].statements.insert(i);
      }
      uses_[written_buffer(it)].add_writes(1, core::numel(it.domain.sizes), is_ordered(it));
    }
  }

  /// Returns whether it removed a copy.
  bool run() && {
    for (std::size_t i = 0; i < statements_.size(); ++i) {
      if (is_copy(statements_[i]) && !is_dropped_[i]) try_elide(i);
    }
    std::vector<Statement> kept;
    for (std::size_t i = 0; i < statements_.size(); ++i) {
      if (!is_dropped_[i]) kept.push_back(std::move(statements_[i]));
    }
    statements_ = std::move(kept);
    return statements_.size() < is_dropped_.size();
  }

 private:
  /// A copy's two accesses, as a map from the elements of the first to those of the second.
  struct Pairing {
    ir::Domain domain;
    ir::Accesses sides;

    Pairing(const Statement& copy, std::size_t first)
        : domain(copy.domain), sides{copy.operands[first], copy.operands[1 - first]} {
      simplify(domain, sides);
    }

    std::optional<Access> counterpart(Ints sizes, const Access& access) const {
      if (access.dtype() != sides[0].dtype()) return std::nullopt;
      const auto found = IndexMap::find(sizes, access, domain.sizes, sides[0]);
      const auto* const map = std::get_if<IndexMap>(&found);
      return map != nullptr ? std::optional(map->apply(sides[1])) : std::nullopt;
    }
  };

  bool is_temporary(std::int32_t buffer) const {
    return !program_.buffers[buffer].is_external() && !uses_[buffer].is_output;
  }

  bool covers(const Statement& copy, std::size_t side) const {
    const Dims& whole = program_.buffers[*buffer_of(copy.operands[side])].layout.sizes;
    return core::numel(copy.domain.sizes) == core::numel(whole) &&
           core::is_dense(copy.domain.sizes, copy.operands[side].strides);
  }

  void try_elide(std::size_t position) {
    const Statement& copy = statements_[position];
    const std::int32_t to = written_buffer(copy);
    const std::int32_t from = *buffer_of(copy.operands[1]);
    const Uses& source = uses_[from];
    if ((source.writes < 2 && !source.has_ordered_write) || !is_temporary(from) ||
        *source.statements.rbegin() != position || !covers(copy, 1) ||
        program_.buffers[from].device != program_.buffers[to].device) {
      return;
    }
    // The next link of a chain takes over the memory of the last, so no statement moves twice.
    const bool fills_target = *uses_[to].statements.begin() == position && covers(copy, 0);
    if (fills_target && is_temporary(to) && try_move(position, Pairing(copy, 0))) return;
    const bool is_link = fills_target && uses_[to].writes > 1;

    // If the writes overlap much, splitting the copy at their seams spares those elements instead.
    const std::int64_t count = core::numel(copy.domain.sizes);
    const bool is_tiled = source.written_elements - count <= count / 4;
    const std::size_t first = *source.statements.begin();
    const Pairing pairing(copy, 1);
    const bool is_update = reads_in_place(statements_[first], pairing);
    if (!(is_update || is_link || is_tiled || source.has_ordered_write)) return;
    if (!is_untouched(first + (is_update ? 1 : 0), position)) return;
    const std::set<std::size_t> moved = source.statements;
    if (!try_move(position, pairing) || !is_update) return;
    // The two may still differ in the strides of dimensions of size 1.
    statements_[first].operands[1] = statements_[first].operands[0];
    if (!is_copy(statements_[first])) return;
    is_dropped_[first] = true;
    if (!program_.buffers[to].is_external()) return;
    for (const std::size_t i : moved) statements_[i].waits_for_checks = is_scatter(statements_[i]);
  }

  /// Whether it copies or scans each element from the very place that the element will go to.
  static bool reads_in_place(const Statement& statement, const Pairing& pairing) {
    if (statement.reads().size() != 1 || !(is_copy(statement) || is_scan(statement)) ||
        buffer_of(statement.operands[1]) != buffer_of(pairing.sides[1])) {
      return false;
    }
    ir::Domain domain = statement.domain;
    ir::Accesses operands = statement.operands;
    const std::optional<Access> target = pairing.counterpart(domain.sizes, operands[0]);
    if (!target) return false;
    operands[0] = *target;
    simplify(domain, operands);
    return operands[0] == operands[1];
  }

  /// Whether the statements from `first` to the copy leave the copy's target alone.
  bool is_untouched(std::size_t first, std::size_t position) const {
    constexpr int most_compared = 64;  // This keeps the pass linear.
    const Statement& copy = statements_[position];
    const std::set<std::size_t>& others = uses_[written_buffer(copy)].statements;
    int compared = 0;
    for (auto it = others.lower_bound(first); *it != position; ++it) {
      const Statement& other = statements_[*it];
      const auto clashes = [&](const Access& access) {
        return may_overlap(other.domain.sizes, access, copy.domain.sizes, copy.operands[0]);
      };
      if (++compared > most_compared || std::ranges::any_of(other.operands, clashes)) return false;
    }
    return true;
  }

  /// Moves every access of the pairing's first buffer to its second, and drops the copy.
  bool try_move(std::size_t position, const Pairing& pairing) {
    const std::int32_t from = *buffer_of(pairing.sides[0]);
    std::vector<std::pair<Access*, Access>> changes;
    for (const std::size_t i : uses_[from].statements) {
      for (Access& access : statements_[i].operands) {
        if (i == position || buffer_of(access) != from) continue;
        const std::optional<Access> moved =
            pairing.counterpart(statements_[i].domain.sizes, access);
        if (!moved || (moved->indexed() == nullptr) != (access.indexed() == nullptr)) return false;
        changes.emplace_back(&access, *moved);
      }
    }
    for (const auto& [access, moved] : changes) *access = moved;
    Uses& kept = uses_[*buffer_of(pairing.sides[1])];
    Uses gone = std::exchange(uses_[from], {});
    kept.statements.merge(gone.statements);
    kept.statements.erase(position);
    kept.add_writes(gone.writes - 1, gone.written_elements - core::numel(pairing.domain.sizes),
                    gone.has_ordered_write);
    is_dropped_[position] = true;
    return true;
  }

  ir::Program& program_;
  std::vector<Statement>& statements_;
  std::vector<Uses> uses_;
  std::vector<bool> is_dropped_;
};

}  // namespace

void elide_copies(ir::Program& program) {
  const auto is_partial_or_ordered = [&](const Statement& it) {
    const ir::Buffer& buffer = program.buffers[written_buffer(it)];
    return !buffer.is_external() &&
           (is_ordered(it) || core::numel(it.domain.sizes) < core::numel(buffer.layout.sizes));
  };
  if (std::ranges::none_of(program.statements, is_partial_or_ordered)) return;
  // A write to a part of a part is found only once that to the outer part is in place.
  constexpr int deepest_nesting = 8;
  for (int round = 0; round < deepest_nesting && Elider(program).run(); ++round) {
  }
}

}  // namespace ridgeline::passes
