#include "passes/draft.h"

#include <algorithm>
#include <utility>

namespace ridgeline::passes {
namespace {

using ir::Instruction;
using ir::Primitive;

void split(Draft& draft, IndexMap::Split at) {
  const auto inner = static_cast<std::ptrdiff_t>(at.dim) + 1;
  const auto split_access = [&](Access& access) {
    const std::int64_t stride = access.strides[at.dim];
    access.strides[at.dim] = stride * at.inner;
    access.strides.insert(access.strides.begin() + inner, stride);
  };
  draft.sizes[at.dim] /= at.inner;
  draft.sizes.insert(draft.sizes.begin() + inner, at.inner);
  for (Draft::Demand& demand : draft.demands) split_access(demand.access);
  for (Draft::Store& store : draft.stores) split_access(store.access);
}

/// `read()` is asked again after each split.
template <class Read>
std::optional<IndexMap> map_with_splits(Draft& draft, const Read& read, Ints sizes,
                                        const Access& write) {
  while (true) {
    auto outcome = IndexMap::find(draft.sizes, read(), sizes, write);
    if (auto* const map = std::get_if<IndexMap>(&outcome)) return std::move(*map);
    if (std::holds_alternative<IndexMap::Impossible>(outcome)) return std::nullopt;
    const auto at = std::get<IndexMap::Split>(outcome);
    // That would change the order of the reduction.
    if (draft.reduction && at.dim + 1 == draft.sizes.size()) return std::nullopt;
    split(draft, at);
  }
}

/// The position of `item` among those from `first` on, to which it is added if it is new.
template <class T>
std::int32_t intern(std::vector<T>& items, const T& item, std::size_t first = 0) {
  const auto found =
      std::find(items.begin() + static_cast<std::ptrdiff_t>(first), items.end(), item);
  const auto position = static_cast<std::int32_t>(found - items.begin());
  if (found == items.end()) items.push_back(item);
  return position;
}

}  // namespace

std::optional<IndexMap> Draft::map_demand(std::int32_t demand, const ir::Statement& statement) {
  const auto read = [&]() -> const Access& { return demands[demand].access; };
  return map_with_splits(*this, read, statement.sizes, statement.write());
}

std::optional<IndexMap> Draft::map_in_order(const ir::Statement& statement) {
  const auto row_major = [](Ints domain) { return Access{.strides = core::dense_strides(domain)}; };
  return map_with_splits(
      *this, [&] { return row_major(sizes); }, statement.sizes, row_major(statement.sizes));
}

Group Draft::finish() const {
  Group group{sizes, {}, stores.size(), {}, {}, {}, reduction};
  group.operands.reserve(operand_count);
  group.body.reserve(instruction_count + stores.size());
  for (const Store& store : stores) group.operands.push_back(store.access);

  std::vector<std::int32_t> results(instances.size());
  std::vector<std::int32_t> renamed;
  for (std::size_t i = instances.size(); i-- > 0;) {
    const Instance& instance = instances[i];
    renamed.clear();
    for (Instruction instruction : instance.statement->body) {
      for (int k = 0; k < info(instruction.primitive).inputs; ++k) {
        instruction.inputs[k] = renamed[instruction.inputs[k]];
      }
      if (instruction.reads_operand()) {
        const Demand& demand = demands[instance.demands[instruction.immediate - 1]];
        if (demand.instance != nothing) {
          renamed.push_back(results[demand.instance]);
          continue;
        }
        instruction.immediate = intern(group.operands, demand.access, group.write_count);
      } else if (instruction.names_number()) {
        const auto slot = static_cast<std::int32_t>(instruction.immediate);
        instruction.immediate = intern(group.numbers, {slot, instruction.dtype});
      }
      renamed.push_back(intern(group.body, instruction));
    }
    results[i] = renamed.back();
    intern(group.nodes, instance.statement->node);
  }
  for (std::size_t i = 0; i < stores.size(); ++i) {
    group.body.push_back(
        {Primitive::store, stores[i].access.dtype, {results[stores[i].instance]}, i});
  }
  return group;
}

}  // namespace ridgeline::passes
