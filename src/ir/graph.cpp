#include "ir/graph.h"

#include <fmt/ranges.h>

namespace ridgeline::ir {

std::string declared_shape(const Dims& sizes) {
  std::vector<std::string> parts;
  for (const std::int64_t size : sizes) {
    parts.push_back(
        size == Type::any_size ? "*" : fmt::format(fmt::runtime(size < 0 ? "SS({})" : "{}"), size));
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

void raise(const Graph& graph, const Check& check, std::uint64_t word) {
  core::raise(check.fault, graph.nodes[check.node].label,
              static_cast<std::int64_t>(word + check.low), check.size);
}

}  // namespace ridgeline::ir
