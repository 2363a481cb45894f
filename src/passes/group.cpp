#include "passes/group.h"

#include <utility>

#include "ir/queries.h"

namespace ridgeline::passes {
namespace {

void split(Group& group, IndexMap::Split at) {
  const auto inner = static_cast<std::ptrdiff_t>(at.dim) + 1;
  const auto split_access = [&](Access& access) {
    const std::int64_t stride = access.strides[at.dim];
    access.strides[at.dim] = stride * at.inner;
    access.strides.insert(access.strides.begin() + inner, stride);
  };
  Dims& sizes = group.domain.sizes;
  sizes[at.dim] /= at.inner;
  sizes.insert(sizes.begin() + inner, at.inner);
  for (Group::Read& read : group.reads) split_access(read.access);
  for (Group::Write& write : group.writes) split_access(write.access);
}

/// A split changes the group's accesses, so `get_read()` is called again after each.
template <class GetRead>
std::optional<IndexMap> align(Group& group, const GetRead& get_read, Ints sizes,
                              const Access& write) {
  while (true) {
    auto outcome = IndexMap::find(group.domain.sizes, get_read(), sizes, write);
    if (auto* const map = std::get_if<IndexMap>(&outcome)) return std::move(*map);
    const auto* const at = std::get_if<IndexMap::Split>(&outcome);
    if (at == nullptr || at->dim >= parallel_rank(group.domain)) return std::nullopt;
    split(group, *at);
  }
}

/// The position of `item` among those from `first` on, to which it is added if it is new.
template <class List>
std::int32_t intern(List& items, const typename List::value_type& item, std::ptrdiff_t first = 0) {
  const auto found = std::find(items.begin() + first, items.end(), item);
  const auto position = static_cast<std::int32_t>(found - items.begin());
  if (found == items.end()) items.push_back(item);
  return position;
}

/// Joins the bodies of a group's instances into one.
class Merger {
 public:
  explicit Merger(const Group& group)
      : group_(group), fused_{.domain = group.domain, .write_count = group.writes.size()} {
    for (const Group::Instance& instance : group.instances) {
      starts_.push_back(merged_.size());
      merged_.resize(merged_.size() + instance.statement->values().size(), pending);
    }
    fused_.body.reserve(merged_.size() + group.writes.size());
    for (const Group::Write& write : group.writes) fused_.operands.push_back(write.access);
  }

  ir::Statement merge() && {
    for (auto i = static_cast<std::int32_t>(group_.instances.size()); i-- > 0;) {
      const ir::Statement& statement = statement_of(i);
      for (std::int32_t at = 0; at < std::ssize(statement.values()); ++at) position_of({i, at});
      for (const std::int32_t node : statement.nodes) intern(fused_.nodes, node);
      fused_.waits_for_checks |= statement.waits_for_checks;
    }
    for (std::size_t k = 0; k < group_.writes.size(); ++k) {
      const std::int32_t instance = group_.writes[k].instance;
      fused_.body.push_back(
          renumbered(with_inputs(instance, statement_of(instance).body.back()), k));
    }
    return std::move(fused_);
  }

 private:
  static constexpr std::int32_t pending = -1;

  const ir::Statement& statement_of(std::int32_t instance) const {
    return *group_.instances[instance].statement;
  }

  /// Where the value is in the fused body. An instance that is gathered needs its reader's index,
  /// so values are added as they are asked for.
  std::int32_t position_of(Group::Value value) {
    std::int32_t& position = merged_[starts_[value.instance] + value.position];
    if (position == pending) position = add(value);
    return position;
  }

  ir::Instruction with_inputs(std::int32_t instance, ir::Instruction instruction) {
    for (const std::int32_t input : std::exchange(instruction.inputs, {}))
      instruction.inputs.push_back(position_of({instance, input}));
    return instruction;
  }

  std::int32_t add(Group::Value value) {
    const ir::Statement& statement = statement_of(value.instance);
    ir::Instruction instruction = with_inputs(value.instance, statement.body[value.position]);
    const auto [operand, word] = references(instruction);
    if (word) instruction = renumbered(instruction, intern(fused_.words, statement.words[*word]));
    if (!operand) return intern(fused_.body, instruction);

    const Group::Read& read =
        group_.reads[group_.instances[value.instance].reads[*operand - statement.write_count]];
    if (read.instance) {
      const std::int32_t result =
          position_of({*read.instance, statement_of(*read.instance).body.back().inputs[0]});
      if (fused_.body[result].dtype == instruction.dtype) return result;
      return intern(fused_.body,
                    {ir::inst::Apply{ir::Primitive::reinterpret}, instruction.dtype, {result}});
    }
    if (read.index)
      instruction = {ir::inst::Gather{}, instruction.dtype, {position_of(*read.index)}};
    const std::int32_t loaded = intern(fused_.operands, read.access, std::ssize(group_.writes));
    return intern(fused_.body, renumbered(instruction, loaded));
  }

  const Group& group_;
  ir::Statement fused_;
  std::vector<std::int32_t> merged_;  ///< the position in the fused body of each instance's values
  std::vector<std::size_t> starts_;   ///< of each instance in `merged_`
};

}  // namespace

std::optional<IndexMap> Group::align_read(std::int32_t read, const ir::Statement& writer) {
  const auto access = [&]() -> const Access& { return reads[read].access; };
  return align(*this, access, writer.domain.sizes, writer.operands.front());
}

std::optional<IndexMap> Group::align_in_order(const ir::Statement& statement) {
  const auto row_major = [](Ints sizes) {
    return Access{ir::Counted{}, 0, core::dense_strides(sizes)};
  };
  const Dims& sizes = statement.domain.sizes;
  return align(*this, [&] { return row_major(domain.sizes); }, sizes, row_major(sizes));
}

ir::Statement Group::to_statement() const { return Merger(*this).merge(); }

}  // namespace ridgeline::passes
