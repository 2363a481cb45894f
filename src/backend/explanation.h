// The text of `explain`, to which back ends add their plans.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "ir/graph.h"
#include "ridgeline/kernel.h"

namespace ridgeline::backend {

/// "1 row" or "2 rows".
inline std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

struct Explanation {
  const ir::Graph& graph;
  const ir::Program& program;
  ExplainOptions options;
  std::string text{};

  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    text += fmt::format(format, std::forward<Values>(values)...) + '\n';
  }

  /// The number of one of the program's statements, from 1.
  std::ptrdiff_t number_of(const ir::Statement& it) const {
    return &it - program.statements.data() + 1;
  }
  /// Starts the part about one of the program's statements.
  void heading(const ir::Statement& statement);
  /// A line for each of `operands`, which are the statement's as a plan has arranged them, and
  /// then any that the plan only prefetches.
  void list(const ir::Statement& statement, const ir::Accesses& operands);
  /// Adds whichever forms of a function's code the options ask for.
  void code(const std::function<std::string()>& llvm_ir,
            const std::function<std::string()>& assembly);
};

}  // namespace ridgeline::backend
