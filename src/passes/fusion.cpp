// Statements are visited last to first, so all of a statement's readers have a group by its turn.
// It is then dropped, or computed inside those groups, or stored: by the group that runs next if
// the two can share a pass, and otherwise by a new one in front.

#include "passes/fusion.h"

#include <algorithm>

#include "passes/draft.h"
#include "passes/overlap.h"
#include "passes/split_at_joins.h"

namespace ridgeline::passes {
namespace {

using ir::Statement;

// Compile time grows faster than a body does, and each operand takes a register and a prefetch
// stream.
constexpr std::size_t max_instructions = 256;
constexpr std::size_t max_operands = 24;
/// Work of less than this cost takes no longer than to store its result and load it.
constexpr int cheap = 4;

class Fuser {
 public:
  Fuser(ir::Trace& trace, Fusion fusion)
      : statements_(trace.statements),
        fusion_(fusion),
        notes_(statements_.size()),
        buffers_(trace.buffers.size()) {
    std::vector<std::vector<std::int32_t>> writers(buffers_.size());
    for (std::int32_t i = 0; i < std::ssize(statements_); ++i) {
      Statement& statement = trace.statements[i];
      notes_[i].shape = statement.sizes;
      simplify(statement.sizes, {statement.accesses.data(), statement.accesses.size()},
               statement.reduction);
      for (const Access& read : reads(statement)) {
        notes_[i].sources.push_back(last_writer(writers[read.buffer], statement.sizes, read));
      }
      writers[statement.write().buffer].push_back(i);
    }
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      buffers_[i].read_later = trace.buffers[i].is_external();
    }
    for (const ir::TensorValue& output : trace.outputs) buffers_[output.buffer].read_later = true;
  }

  std::vector<Group> run() {
    for (auto i = static_cast<std::int32_t>(statements_.size()); i-- > 0;) {
      if (must_reach_memory(statements_[i]) || !try_forward(i)) store(i);
    }
    std::vector<Group> groups;
    groups.reserve(drafts_.size());
    for (std::size_t i = drafts_.size(); i-- > 0;) groups.push_back(drafts_[i].finish());
    return groups;
  }

 private:
  /// A demand or a store of one draft. Drafts run from the last to the first.
  struct Place {
    std::int32_t draft;
    std::int32_t position;
  };
  struct StatementNotes {
    Dims shape;
    boost::container::small_vector<std::int32_t, 3> sources;  ///< the last writer before each read
    boost::container::small_vector<Place, 2> readers;
  };
  struct BufferNotes {
    bool read_later = false;
    const Statement* next_store = nullptr;  ///< nothing loads from the buffer before it
    std::vector<Place> stores;
  };

  static std::span<const Access> reads(const Statement& statement) {
    return {statement.accesses.data() + 1, statement.accesses.size() - 1};
  }

  /// Looks past a few writes to other parts of the buffer, such as the other pieces of a `cat`.
  std::int32_t last_writer(std::span<const std::int32_t> writers, Ints sizes,
                           const Access& read) const {
    constexpr int most_skipped = 16;
    for (auto it = writers.rbegin(); it != writers.rend(); ++it) {
      const Statement& writer = statements_[*it];
      if (it - writers.rbegin() == most_skipped ||
          may_overlap(writer.sizes, writer.write(), sizes, read)) {
        return *it;
      }
    }
    return Draft::nothing;
  }

  static bool overwrites(const Statement& later, const Statement& earlier) {
    if (later.sizes == earlier.sizes && later.write() == earlier.write()) return true;
    const core::Extent outer = byte_extent(later.sizes, later.write());
    const core::Extent inner = byte_extent(earlier.sizes, earlier.write());
    return core::is_dense(later.sizes, later.write().strides) && outer.begin <= inner.begin &&
           inner.end <= outer.end;
  }

  bool must_reach_memory(const Statement& statement) const {
    const BufferNotes& buffer = buffers_[statement.write().buffer];
    return buffer.read_later && !(buffer.next_store && overwrites(*buffer.next_store, statement));
  }

  /// Whether the statement's reads still see the same elements when they happen in that draft.
  bool reads_survive(const Statement& statement, std::int32_t draft, const IndexMap& map) const {
    for (const Access& read : reads(statement)) {
      const std::vector<Place>& stores = buffers_[read.buffer].stores;
      for (auto it = stores.rbegin(); it != stores.rend() && it->draft >= draft; ++it) {
        const Access& write = drafts_[it->draft].stores[it->position].access;
        if (it->draft == draft && !drafts_[draft].reduction && map.apply(read) == write) continue;
        if (may_overlap(statement.sizes, read, drafts_[it->draft].sizes, write)) return false;
      }
    }
    return true;
  }

  bool has_room(const Draft& draft, const Statement& statement, std::size_t copies) const {
    return (fusion_ == Fusion::across_operators || draft.node == statement.node) &&
           draft.instruction_count + copies * ir::code_size(statement.body) <= max_instructions &&
           draft.operand_count + copies * reads(statement).size() <= max_operands + copies;
  }

  bool can_compute(const Statement& statement, Place reader) {
    const std::optional<IndexMap> map =
        drafts_[reader.draft].map_demand(reader.position, statement);
    return map && reads_survive(statement, reader.draft, *map);
  }

  /// Whether a value that is broadcast had better be computed once and stored. If it is the same
  /// along a long inner loop, the code generator hoists it.
  bool cheaper_to_store(const Statement& statement, Place reader) const {
    constexpr std::int64_t small = 1 << 13;
    const Draft& draft = drafts_[reader.draft];
    const std::int64_t count = core::numel(draft.sizes);
    if (ir::cost(statement.body) < cheap || count < small) return false;
    const bool hoisted = (!draft.reduction || draft.reduction.ways > 1) &&
                         draft.demands[reader.position].access.strides.back() == 0 &&
                         draft.sizes.back() >= 64;
    return !hoisted && count / 4 >= core::numel(statement.sizes);
  }

  /// Whether its large inputs are in memory already, and less to read again than its result is to
  /// store and load.
  bool only_rereads(std::int32_t position) const {
    const Statement& statement = statements_[position];
    std::int64_t bytes = 0;
    int large_inputs = 0;
    for (std::size_t i = 0; i < reads(statement).size(); ++i) {
      const Access& read = reads(statement)[i];
      if (std::ranges::count(read.strides, 0) > 0) continue;
      if (notes_[position].sources[i] != Draft::nothing) return false;
      bytes += itemsize(read.dtype);
      ++large_inputs;
    }
    return large_inputs == 1 || (large_inputs > 1 && bytes < 2 * itemsize(statement.write().dtype));
  }

  /// Work that two groups need is done once, unless they need different parts of it, or it is a
  /// cheap step from what is in memory already.
  bool cheaper_to_share(std::int32_t position) const {
    const Statement& statement = statements_[position];
    const auto& readers = notes_[position].readers;
    const auto in_first_group = [&](Place reader) { return reader.draft == readers.front().draft; };
    const int cost = ir::cost(statement.body);
    if (cost == 0 || std::ranges::all_of(readers, in_first_group)) return false;
    if (cost < cheap && only_rereads(position)) return false;
    double computed = 0;
    for (const Place reader : readers) computed += core::numel(drafts_[reader.draft].sizes);
    return computed > core::numel(statement.sizes);
  }

  /// Computes a statement inside the groups that read it, or else changes nothing of substance.
  bool try_forward(std::int32_t position) {
    const Statement& statement = statements_[position];
    const auto& readers = notes_[position].readers;
    if ((statement.reduction && !readers.empty()) || cheaper_to_share(position)) return false;
    for (const Place reader : readers) {
      if (!has_room(drafts_[reader.draft], statement, readers.size()) ||
          cheaper_to_store(statement, reader) || !can_compute(statement, reader)) {
        return false;
      }
    }
    for (const Place reader : readers) satisfy(reader, compute(position, reader));
    return true;
  }

  std::int32_t compute(std::int32_t position, Place reader) {
    const auto map = drafts_[reader.draft].map_demand(reader.position, statements_[position]);
    return add_instance(position, reader.draft, map.value());
  }

  void satisfy(Place reader, std::int32_t instance) {
    drafts_[reader.draft].demands[reader.position].instance = instance;
    --drafts_[reader.draft].operand_count;
  }

  std::int32_t add_instance(std::int32_t position, std::int32_t draft_index, const IndexMap& map) {
    const Statement& statement = statements_[position];
    Draft& draft = drafts_[draft_index];
    Draft::Instance instance{&statement, {}};
    for (std::size_t i = 0; i < reads(statement).size(); ++i) {
      const Draft::Demand wanted{map.apply(reads(statement)[i]), notes_[position].sources[i]};
      const auto known = std::ranges::find_if(draft.demands, [&](const Draft::Demand& demand) {
        return demand.source == wanted.source && demand.access == wanted.access;
      });
      instance.demands.push_back(static_cast<std::int32_t>(known - draft.demands.begin()));
      if (known != draft.demands.end()) continue;
      draft.demands.push_back(wanted);
      ++draft.operand_count;
      if (wanted.source != Draft::nothing) {
        notes_[wanted.source].readers.push_back({draft_index, instance.demands.back()});
      }
    }
    draft.instruction_count += ir::code_size(statement.body);
    draft.instances.push_back(instance);
    return static_cast<std::int32_t>(draft.instances.size() - 1);
  }

  /// The map under which the front draft could also store the statement. `inside` gets the draft's
  /// demands that the statement must then supply.
  std::optional<IndexMap> map_to_join(std::int32_t position, std::vector<Place>& inside) {
    const Statement& statement = statements_[position];
    const auto front = static_cast<std::int32_t>(drafts_.size() - 1);
    Draft& draft = drafts_.back();
    if (statement.reduction || core::numel(draft.sizes) != core::numel(statement.sizes))
      return std::nullopt;
    const auto clashes = [&](const Access& access) {
      return may_overlap(draft.sizes, access, statement.sizes, statement.write());
    };
    if (std::ranges::any_of(draft.stores, clashes, &Draft::Store::access)) return std::nullopt;
    for (std::int32_t i = 0; i < std::ssize(draft.demands); ++i) {
      const Draft::Demand& demand = draft.demands[i];
      if (demand.instance != Draft::nothing || !clashes(demand.access)) continue;
      if (demand.source != position || !can_compute(statement, {front, i})) return std::nullopt;
      inside.push_back({front, i});
    }
    if (draft.operand_count >= max_operands || !has_room(draft, statement, inside.size() + 1)) {
      return std::nullopt;
    }
    for (const Place reader : inside) {
      if (!core::overlaps_itself(draft.sizes, draft.demands[reader.position].access.strides)) {
        return draft.map_demand(reader.position, statement);
      }
    }
    if (draft.reduction || draft.shape != notes_[position].shape) return std::nullopt;
    std::optional<IndexMap> map = draft.map_in_order(statement);
    return map && reads_survive(statement, front, *map) ? map : std::nullopt;
  }

  void store(std::int32_t position) {
    const Statement& statement = statements_[position];
    std::vector<Place> inside;
    std::optional<IndexMap> map = drafts_.empty() ? std::nullopt : map_to_join(position, inside);
    if (!map) {
      inside.clear();
      drafts_.push_back(
          {statement.sizes, notes_[position].shape, statement.node, statement.reduction});
      map = IndexMap::identity(statement.sizes.size());
    }
    const auto front = static_cast<std::int32_t>(drafts_.size() - 1);
    Draft& draft = drafts_.back();
    const Draft::Store stored{map->apply(statement.write()), add_instance(position, front, *map)};
    for (const Place reader : inside) {
      const bool same = draft.demands[reader.position].access == stored.access;
      satisfy(reader, same ? stored.instance : compute(position, reader));
    }
    BufferNotes& buffer = buffers_[stored.access.buffer];
    buffer.read_later = true;
    buffer.next_store = &statement;
    buffer.stores.push_back({front, static_cast<std::int32_t>(draft.stores.size())});
    draft.stores.push_back(stored);
    ++draft.operand_count;
  }

  const std::vector<Statement>& statements_;
  Fusion fusion_;
  std::vector<StatementNotes> notes_;
  std::vector<BufferNotes> buffers_;
  std::vector<Draft> drafts_;
};

}  // namespace

std::vector<Group> fuse(ir::Trace& trace, Fusion fusion) {
  if (fusion == Fusion::across_operators) follow_pieces(trace);
  return Fuser(trace, fusion).run();
}

}  // namespace ridgeline::passes
