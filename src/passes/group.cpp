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

ir::Statement Group::to_statement() const {
  ir::Statement fused{.domain = domain, .write_count = writes.size()};
  fused.body.reserve(code_size + writes.size());
  for (const Write& write : writes) fused.operands.push_back(write.access);

  std::vector<std::int32_t> results(instances.size());
  std::vector<std::int32_t> renamed;  // Where each instruction of an instance is in the fused body.
  for (std::size_t i = instances.size(); i-- > 0;) {
    const ir::Statement& statement = *instances[i].statement;
    renamed.clear();
    for (ir::Instruction instruction : statement.values()) {
      for (const auto input : std::exchange(instruction.inputs, {}))
        instruction.inputs.push_back(renamed[input]);
      const auto [operand, word] = references(instruction);
      if (operand) {
        const Read& read = reads[instances[i].reads[*operand - statement.write_count]];
        if (read.instance) {
          renamed.push_back(results[*read.instance]);
          continue;
        }
        instruction =
            renumbered(instruction, intern(fused.operands, read.access, std::ssize(writes)));
      }
      if (word) instruction = renumbered(instruction, intern(fused.words, statement.words[*word]));
      renamed.push_back(intern(fused.body, instruction));
    }
    results[i] = renamed[statement.body.back().inputs[0]];
    for (const std::int32_t node : statement.nodes) intern(fused.nodes, node);
  }
  for (std::size_t k = 0; k < writes.size(); ++k) {
    fused.body.push_back(renumbered(instances[writes[k].instance].statement->body.back(), k));
    fused.body.back().inputs = {results[writes[k].instance]};
  }
  return fused;
}

}  // namespace ridgeline::passes
