// Statements are visited from last to first, so all of a statement's readers have a group by its
// turn. It is then dropped, or inlined into those groups, or stored: by the group that runs next if
// the two can share a loop, and otherwise by a new group in front.

#include "passes/fusion.h"

#include "ir/queries.h"
#include "passes/group.h"

namespace ridgeline::passes {
namespace {

using ir::Statement;

/// Larger groups make fewer passes over memory, but LLVM's time grows faster than a body does.
constexpr std::size_t max_code_size = 256;
/// Each operand takes a register for its address, and one of the hardware prefetcher's streams.
constexpr std::size_t max_operands = 24;
/// Arithmetic of less than this cost takes no longer than to store its result and load it.
constexpr int cheap = 4;

class Fuser {
 public:
  Fuser(ir::Program& program, Fusion fusion)
      : statements_(program.statements),
        fusion_(fusion),
        notes_(statements_.size()),
        buffers_(program.buffers.size()) {
    std::vector<std::vector<std::int32_t>> writers(buffers_.size());
    for (std::int32_t i = 0; i < std::ssize(statements_); ++i) {
      Statement& statement = program.statements[i];
      notes_[i].shape = statement.domain.sizes;
      simplify(statement.domain, statement.operands);
      for (const Access& read : statement.reads()) {
        notes_[i].writers.push_back(buffer_of(read)
                                        ? last_writer(writers[*buffer_of(read)], statement, read)
                                        : std::nullopt);
      }
      writers[written_buffer(statement)].push_back(i);
    }
    for (std::size_t i = 0; i < buffers_.size(); ++i)
      buffers_[i].is_live = program.buffers[i].is_external();
    for (const ir::TensorValue& output : program.outputs) buffers_[output.buffer].is_live = true;
  }

  /// Replaces the program's statements.
  std::vector<Split> run() && {
    for (auto i = static_cast<std::int32_t>(statements_.size()); i-- > 0;) {
      if (!try_inline(i)) store(i);
    }
    std::vector<Statement> fused;
    fused.reserve(groups_.size());
    for (std::size_t i = groups_.size(); i-- > 0;) fused.push_back(groups_[i].to_statement());
    statements_ = std::move(fused);
    return {splits_.rbegin(), splits_.rend()};
  }

 private:
  /// One of a group's reads or writes. The group with the highest number runs first.
  struct Place {
    std::int32_t group;
    std::int32_t position;
  };
  struct StatementNotes {
    Dims shape;  ///< before its domain was simplified
    boost::container::small_vector<std::optional<std::int32_t>, 3> writers;  ///< of each read
    boost::container::small_vector<Place, 2> readers;
  };
  struct BufferNotes {
    bool is_live = false;  ///< the caller sees it, or a later statement is stored to it
    std::span<const Statement> next_writers;  ///< nothing loads from the buffer before they end
    std::vector<Place> stores;
  };

  /// The instruction that gives an indexed read its index.
  static std::int32_t index_for(const Statement& statement, std::size_t read) {
    const auto gathers = [&](const ir::Instruction& it) {
      return references(it).operand == statement.write_count + read;
    };
    return *index_of(*std::ranges::find_if(statement.body, gathers));
  }

  /// Notes why the current attempt fails.
  bool refuse(std::string_view reason) {
    obstacle_ = reason;
    return false;
  }

  /// Looks past writes to other parts of the buffer, such as the other segments of a `cat`.
  std::optional<std::int32_t> last_writer(std::span<const std::int32_t> writers,
                                          const Statement& reader, const Access& read) const {
    constexpr int most_skipped = 32;  // This keeps the pass linear.
    for (auto it = writers.rbegin(); it != writers.rend(); ++it) {
      const Statement& writer = statements_[*it];
      if (it - writers.rbegin() == most_skipped ||
          may_overlap(writer.domain.sizes, writer.operands[0], reader.domain.sizes, read)) {
        return *it;
      }
    }
    return std::nullopt;
  }

  /// The statement, and those just after it that write to its buffer without reading that.
  std::span<const Statement> segments_from(std::int32_t position) const {
    constexpr std::size_t most_segments = 16;  // This keeps the pass linear.
    const std::span<const Statement> rest = std::span(statements_).subspan(position);
    const auto is_in_buffer = [&](const Access& it) {
      return buffer_of(it) == written_buffer(rest[0]);
    };
    std::size_t count = 1;
    while (count < std::min(rest.size(), most_segments) && is_in_buffer(rest[count].operands[0]) &&
           std::ranges::none_of(rest[count].reads(), is_in_buffer)) {
      ++count;
    }
    return rest.first(count);
  }

  /// Whether the statement's reads still see the same elements when they happen in that group.
  bool reads_survive(const Statement& statement, std::int32_t group, const IndexMap& map) const {
    for (const Access& read : statement.reads()) {
      if (!buffer_of(read)) continue;
      const std::vector<Place>& stores = buffers_[*buffer_of(read)].stores;
      for (auto it = stores.rbegin(); it != stores.rend() && it->group >= group; ++it) {
        const Group& storing = groups_[it->group];
        const Access& write = storing.writes[it->position].access;
        // Within one index of one loop, every load comes before every store.
        if (it->group == group && is_pointwise(statements_[storing.root]) &&
            map.apply(read) == write)
          continue;
        if (may_overlap(statement.domain.sizes, read, storing.domain.sizes, write)) return false;
      }
    }
    return true;
  }

  bool try_fit(const Group& group, const Statement& statement, std::size_t copies) {
    if (fusion_ == Fusion::within_operators && statements_[group.root].nodes != statement.nodes) {
      return refuse("operators are not to be fused");
    }
    return (group.code_size + copies * code_size(statement.values()) <= max_code_size &&
            group.operand_count + copies * statement.reads().size() <= max_operands + copies) ||
           refuse("the loop after it is full");
  }

  bool try_align(const Statement& statement, Place reader) {
    const std::optional<IndexMap> map =
        groups_[reader.group].align_read(reader.position, statement);
    const auto maps = [&](const Access& read) { return map->can_apply(read); };
    if (!map || !std::ranges::all_of(statement.reads(), maps))
      return refuse("a read of it does not map onto its indices");
    return reads_survive(statement, reader.group, *map) ||
           refuse("its input is overwritten before it is read");
  }

  /// Whether a value that the reader broadcasts had better be computed once and stored.
  bool is_costly_to_broadcast(const Statement& statement, Place reader) const {
    // Below this many elements, another loop costs more than the work that it would save.
    constexpr std::int64_t small_loop = 1 << 13;
    // A value that is the same along vectors is hoisted, which pays on a row of this length.
    constexpr std::int64_t long_row = 64;
    // Storing pays if each element would otherwise be computed this many times.
    constexpr std::int64_t many_times = 4;
    const Group& group = groups_[reader.group];
    const std::int64_t count = core::numel(group.domain.sizes);
    if (group.reads[reader.position].index && count > core::numel(statement.domain.sizes))
      return cost(statement.body) >= cheap || statement.reads().size() > 1;
    if (cost(statement.body) < cheap || count < small_loop) return false;
    const bool is_hoisted = independent_run(group.domain) != 1 &&
                            group.reads[reader.position].access.strides.back() == 0 &&
                            group.domain.sizes.back() >= long_row;
    // A hoisted value is still computed for each row, which only a far longer row hides.
    const std::int64_t row = is_hoisted ? group.domain.sizes.back() : 1;
    return row < long_row * cost(statement.body) &&
           count / row / many_times >= core::numel(statement.domain.sizes);
  }

  /// Whether the statement's large inputs are in memory already, and reading them again moves fewer
  /// bytes than storing and loading its result would.
  bool is_cheap_to_reread(std::int32_t position) const {
    const Statement& statement = statements_[position];
    std::int64_t bytes = 0;
    int large_inputs = 0;
    for (std::size_t i = 0; i < statement.reads().size(); ++i) {
      const Access& read = statement.reads()[i];
      if (std::ranges::count(read.strides, 0) > 0) continue;
      if (notes_[position].writers[i]) return false;
      bytes += itemsize(read.dtype());
      ++large_inputs;
    }
    return large_inputs == 1 || (large_inputs > 1 && bytes < 2 * statement.operands[0].unit());
  }

  /// What several groups need is rematerialised in each only if they need different parts of it, or
  /// if it is cheap arithmetic on what is in memory already.
  bool is_costly_to_rematerialise(std::int32_t position) const {
    const Statement& statement = statements_[position];
    const auto& readers = notes_[position].readers;
    const auto in_first_group = [&](Place reader) { return reader.group == readers.front().group; };
    const int work = cost(statement.body);
    if (work == 0 || std::ranges::all_of(readers, in_first_group)) return false;
    if (work < cheap && is_cheap_to_reread(position)) return false;
    double computed = 0;
    for (const Place reader : readers) computed += core::numel(groups_[reader.group].domain.sizes);
    return computed > core::numel(statement.domain.sizes);
  }

  /// Whether the reader would run the statement's checks on every element, and early enough.
  bool checks_all_of(const Statement& statement, Place reader) const {
    const Group& group = groups_[reader.group];
    const Access& read = group.reads[reader.position].access;
    Dims moving = group.domain.sizes;
    for (std::size_t d = 0; d < moving.size(); ++d) {
      if (read.strides[d] == 0) moving[d] = 1;
    }
    return !read.indexed() && core::numel(moving) == core::numel(statement.domain.sizes) &&
           !core::overlaps_itself(moving, read.strides) &&
           !statements_[group.root].waits_for_checks;
  }

  static std::string_view why_not_pointwise(const Statement& statement) {
    if (is_scatter(statement)) return "it is a scatter";
    return is_scan(statement) ? "it is a scan" : "it is a reduction";
  }

  /// Computes a statement inside the groups that read it. If there are none, that drops it.
  bool try_inline(std::int32_t position) {
    const Statement& statement = statements_[position];
    const auto& readers = notes_[position].readers;
    const BufferNotes& buffer = buffers_[written_buffer(statement)];
    if (buffer.is_live && !overwrites(buffer.next_writers, statement))
      return refuse("its buffer is needed in memory");
    if (!is_pointwise(statement) && !readers.empty()) return refuse(why_not_pointwise(statement));
    const auto checks_all = [&](Place reader) { return checks_all_of(statement, reader); };
    if (must_run(statement) && std::ranges::none_of(readers, checks_all))
      return refuse("all its indices must be checked first");
    if (is_costly_to_rematerialise(position)) return refuse("several loops would repeat its work");
    for (const Place reader : readers) {
      if (!try_fit(groups_[reader.group], statement, readers.size())) return false;
      if (is_costly_to_broadcast(statement, reader))
        return refuse("a broadcast would repeat its work");
      if (!try_align(statement, reader)) return false;
    }
    for (const Place reader : readers) satisfy(reader, inline_at(position, reader));
    return true;
  }

  std::int32_t inline_at(std::int32_t position, Place reader) {
    const auto map = groups_[reader.group].align_read(reader.position, statements_[position]);
    return add_instance(position, reader.group, map.value(),
                        groups_[reader.group].reads[reader.position].index);
  }

  /// Replaces a group's load by the value of one of its instances.
  void satisfy(Place reader, std::int32_t instance) {
    groups_[reader.group].reads[reader.position].instance = instance;
    --groups_[reader.group].operand_count;
  }

  /// `gathered_at` is the index of the read that it replaces, if that has one.
  std::int32_t add_instance(std::int32_t position, std::int32_t group_index, const IndexMap& map,
                            std::optional<Group::Value> gathered_at = {}) {
    const Statement& statement = statements_[position];
    Group& group = groups_[group_index];
    Group::Instance instance{&statement, {}};
    for (std::size_t i = 0; i < statement.reads().size(); ++i) {
      Group::Read wanted{map.apply(statement.reads()[i]), notes_[position].writers[i]};
      if (statement.reads()[i].indexed()) {
        wanted.index = {static_cast<std::int32_t>(group.instances.size()), index_for(statement, i)};
      } else if (wanted.access.indexed()) {
        wanted.index = gathered_at;
      }
      const auto known = std::ranges::find_if(group.reads, [&](const Group::Read& read) {
        return read.writer == wanted.writer && read.access == wanted.access &&
               read.index == wanted.index;
      });
      instance.reads.push_back(static_cast<std::int32_t>(known - group.reads.begin()));
      if (known != group.reads.end()) continue;
      group.reads.push_back(wanted);
      ++group.operand_count;
      if (wanted.writer)
        notes_[*wanted.writer].readers.push_back({group_index, instance.reads.back()});
    }
    group.code_size += code_size(statement.values());
    group.instances.push_back(instance);
    return static_cast<std::int32_t>(group.instances.size() - 1);
  }

  /// Whether a large statement has no input in common with the front group, and only the loop
  /// itself could be shared. If either transposes, that would force its tiles on the other.
  bool is_better_apart(std::int32_t position) const {
    constexpr std::int64_t large_loop = 1 << 18;
    const Statement& statement = statements_[position];
    const Group& group = groups_.back();
    const auto is_computed = [](const auto& writer) { return writer.has_value(); };
    if (core::numel(statement.domain.sizes) < large_loop ||
        std::ranges::any_of(notes_[position].writers, is_computed))
      return false;
    bool transposes = std::ranges::any_of(statement.reads(), ir::crosses);
    for (const Group::Read& read : group.reads) {
      const auto is_shared = [&](const Access& it) {
        return buffer_of(it) == buffer_of(read.access);
      };
      if (std::ranges::any_of(statement.reads(), is_shared)) return false;
      transposes |= !read.instance && crosses(read.access);
    }
    return transposes;
  }

  /// Finds the `map` under which the front group can also store the statement. `inside` gets that
  /// group's reads which the statement must then supply.
  bool try_join(std::int32_t position, std::optional<IndexMap>& map, std::vector<Place>& inside) {
    if (groups_.empty()) return refuse("");
    const Statement& statement = statements_[position];
    const auto front = static_cast<std::int32_t>(groups_.size() - 1);
    Group& group = groups_.back();
    const Dims& sizes = group.domain.sizes;
    if (!is_pointwise(statement)) return refuse(why_not_pointwise(statement));
    if (is_scatter(statements_[group.root])) return refuse("the next loop scatters");
    if (core::numel(sizes) != core::numel(statement.domain.sizes))
      return refuse("the next loop has another size");
    const auto clashes = [&](const Access& access) {
      return may_overlap(sizes, access, statement.domain.sizes, statement.operands[0]);
    };
    if (std::ranges::any_of(group.writes, clashes, &Group::Write::access))
      return refuse("the next loop writes the same memory");
    for (std::int32_t i = 0; i < std::ssize(group.reads); ++i) {
      const Group::Read& read = group.reads[i];
      if (read.instance || !clashes(read.access)) continue;
      if (read.index) return refuse("the next loop gathers from there");
      if (read.writer != position) return refuse("the next loop reads older values from there");
      if (!try_align(statement, {front, i})) return false;
      inside.push_back({front, i});
    }
    if (group.operand_count >= max_operands) return refuse("the loop after it is full");
    if (!try_fit(group, statement, inside.size() + 1)) return false;
    for (const Place reader : inside) {
      if (core::overlaps_itself(sizes, group.reads[reader.position].access.strides)) continue;
      return (map = group.align_read(reader.position, statement)).has_value();
    }
    if (is_pointwise(statements_[group.root]) &&
        notes_[group.root].shape == notes_[position].shape) {
      if (is_better_apart(position)) return refuse("the two share nothing, and one transposes");
      map = group.align_in_order(statement);
    }
    if (!map) return refuse("the next loop's indices do not pair with its own");
    return reads_survive(statement, front, *map) || refuse("the next loop overwrites its input");
  }

  void store(std::int32_t position) {
    const Statement& statement = statements_[position];
    const std::string_view why_stored = obstacle_;
    std::optional<IndexMap> map;
    std::vector<Place> inside;
    if (!try_join(position, map, inside)) {
      inside.clear();
      groups_.push_back({statement.domain, position});
      groups_.back().reads.reserve(4);
      splits_.push_back({why_stored, obstacle_});
      map = IndexMap::identity(statement.domain.sizes.size());
    }
    const auto front = static_cast<std::int32_t>(groups_.size() - 1);
    Group& group = groups_.back();
    const Group::Write write{map->apply(statement.operands[0]),
                             add_instance(position, front, *map)};
    for (const Place reader : inside) {
      const bool same = group.reads[reader.position].access == write.access;
      satisfy(reader, same ? write.instance : inline_at(position, reader));
    }
    BufferNotes& buffer = buffers_[written_buffer(statement)];
    buffer.is_live = true;
    buffer.next_writers = segments_from(position);
    buffer.stores.push_back({front, static_cast<std::int32_t>(group.writes.size())});
    group.writes.push_back(write);
    ++group.operand_count;
  }

  std::vector<Statement>& statements_;
  Fusion fusion_;
  std::vector<StatementNotes> notes_;
  std::vector<BufferNotes> buffers_;
  std::vector<Group> groups_;
  std::vector<Split> splits_;  ///< one for each group
  std::string_view obstacle_;
};

}  // namespace

std::vector<Split> fuse(ir::Program& program, Fusion fusion) {
  return Fuser(program, fusion).run();
}

}  // namespace ridgeline::passes
