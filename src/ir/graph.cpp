#include "ir/graph.h"

#include <fmt/format.h>

namespace ridgeline::ir {

std::string declared_shape(const Dims& sizes) {
  std::vector<std::string> parts;
  for (const std::int64_t size : sizes) {
    parts.push_back(
        size == Type::any_size ? "*" : fmt::format(fmt::runtime(size < 0 ? "SS({})" : "{}"), size));
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

RuntimeError error_of(const Graph& graph, Check check) {
  constexpr std::string_view by_kind[] = {"integer division by zero"};
  return RuntimeError(
      fmt::format("{}: {}", graph.nodes[check.node].label, by_kind[static_cast<int>(check.kind)]));
}

}  // namespace ridgeline::ir
