#include "backend/explanation.h"

#include "ir/print.h"

namespace ridgeline::backend {

void Explanation::heading(const ir::Statement& statement) {
  line("\ngroup {}: {}", number_of(statement), operator_names(graph, statement));
}

void Explanation::list(const ir::Statement& statement, const ir::Accesses& operands) {
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const std::string_view use = k < statement.write_count       ? "writes"
                                 : k < statement.operands.size() ? "reads"
                                                                 : "fetches";
    line("  {:<7} {}: {}, strides {}", use, source_name(graph, program, operands[k]),
         name(operands[k].dtype()), to_string(operands[k].strides));
  }
}

void Explanation::code(const std::function<std::string()>& llvm_ir,
                       const std::function<std::string()>& assembly) {
  if (options.ir) line("\n{}", llvm_ir());
  if (options.assembly) line("\n{}", assembly());
}

}  // namespace ridgeline::backend
