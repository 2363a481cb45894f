#include <fmt/ranges.h>

#include "core/match.h"
#include "core/plain.h"
#include "ir/print.h"
#include "ir/queries.h"

namespace ridgeline::ir {
namespace {

using core::match;

std::string buffer_name(const Graph& graph, const Program& program, std::int32_t buffer) {
  if (const std::optional<Shift>& shift = program.buffers[buffer].shift)
    return fmt::format("{}_view{}", buffer_name(graph, program, shift->whole), buffer);
  return match(
      program.buffers[buffer].origin,
      [&](FromArgument it) { return graph.inputs[it.position].name; },
      [](FromCaptured it) { return fmt::format("captured{}", it.position); },
      [&](Allocated) {
        const auto output = std::ranges::find(program.outputs, buffer, &TensorValue::buffer);
        return output != program.outputs.end()
                   ? fmt::format("out{}", output - program.outputs.begin())
                   : fmt::format("tmp{}", buffer);
      });
}

/// "64*i0 - i1 + 63", in elements. An offset that is no whole element shows as bytes.
std::string index_expression(const Access& access) {
  std::string text;
  const auto add_term = [&](std::int64_t factor, const std::string& unit) {
    if (factor == 0) return;
    text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    const std::uint64_t size = factor < 0 ? -static_cast<std::uint64_t>(factor) : factor;
    text += size == 1 && unit.starts_with('*') ? unit.substr(1) : fmt::format("{}{}", size, unit);
  };
  for (std::size_t d = 0; d < access.strides.size(); ++d)
    add_term(access.strides[d], fmt::format("*i{}", d));
  add_term(access.offset / access.unit(), "");
  add_term(access.offset % access.unit(), " bytes");
  return text.empty() ? "0" : text;
}

std::string loop_header(const Domain& domain) {
  std::vector<std::string> loops;
  loops.reserve(domain.sizes.size());
  for (std::size_t d = 0; d < domain.sizes.size(); ++d)
    loops.push_back(fmt::format("i{} < {}", d, domain.sizes[d]));
  if (loops.empty()) return "once";
  const std::string innermost = match(
      domain.innermost, [](Parallel) { return std::string(); },
      [](Reduced it) {
        return fmt::format(" reduced in {} partial{}{}", it.partials, it.partials == 1 ? "" : "s",
                           it.batch == 1 ? "" : fmt::format(", {} values at a time", it.batch));
      },
      [](Scanned) { return std::string(" scanned"); },
      [](Scattered) { return std::string(" in order"); });
  return fmt::format("for {}{}", fmt::join(loops, ", "), innermost);
}

std::string_view name_of(Reduction reduction) {
  constexpr std::string_view names[] = {"sum",     "signed_sum", "compensated_sum",
                                        "product", "minimum",    "maximum",
                                        "peak",    "log_sum_exp"};
  return names[static_cast<int>(reduction)];
}

class Printer {
 public:
  Printer(const Graph& graph, const Program& program) : graph_(graph), program_(program) {}

  std::string print(const Statement& statement, std::size_t number) const {
    std::string text = fmt::format("loop {}, {}:  # {}\n", number, loop_header(statement.domain),
                                   operator_names(graph_, statement));
    for (std::size_t i = 0; i < statement.body.size(); ++i)
      text += fmt::format("  {}\n", print(statement, statement.body[i], i));
    return text;
  }

 private:
  std::string print(const Statement& statement, const Instruction& instruction,
                    std::size_t position) const {
    const auto element = [&](std::size_t operand) {
      const Access& access = statement.operands[operand];
      std::string place = index_expression(access);
      if (const Indexed* const it = access.indexed())
        place += fmt::format(" + {}*(v{} < {})", it->stride, *index_of(instruction), it->size);
      return fmt::format("{}[{}]", source_name(graph_, program_, access), place);
    };
    const std::string inputs = fmt::format("v{}", fmt::join(instruction.inputs, ", v"));
    const auto value = [&](const std::string& expression) {
      return fmt::format("v{}: {} = {}", position, name(instruction.dtype), expression);
    };
    const auto blamed = [&](std::size_t word) {
      return graph_.nodes[std::get<Check>(statement.words[word]).node].label;
    };
    return match(
        instruction.operation,
        [&](inst::Apply it) {
          return value(fmt::format("{}({})", info(it.primitive).name, inputs));
        },
        [&](inst::Constant it) {
          return value(to_string(core::load(instruction.dtype, &it.bits)));
        },
        [&](inst::Number it) {
          const std::int32_t slot = std::get<NumberUse>(statement.words[it.word]).slot;
          if (slot == NumberProgram::seed_slot) return value("the generator's seed");
          return value(fmt::format("number {}, now {}", slot,
                                   to_string(program_.numbers.initial_values()[slot])));
        },
        [&](inst::Parameter it) { return value(fmt::format("parameter {}", it.position)); },
        [&](inst::Load it) { return value(element(it.operand)); },
        [&](inst::Gather it) { return value(element(it.operand)); },
        [&](inst::Count it) { return value(index_expression(statement.operands[it.operand])); },
        [&](inst::Draw it) {
          return value(fmt::format("{} with seed {}", element(it.operand), inputs));
        },
        [&](inst::CheckNonzero it) {
          return value(fmt::format("{}, or if it is 0, fail in {}", inputs, blamed(it.word)));
        },
        [&](inst::CheckIndex it) {
          const Inputs& at = instruction.inputs;
          return value(fmt::format("v{} as an index from v{} to below v{}, or fail in {}", at[0],
                                   at[1], at[2], blamed(it.word)));
        },
        [&](inst::Scan it) {
          return value(fmt::format("{} of {} so far", name_of(it.reduction), inputs));
        },
        [&](inst::Scatter it) {
          const std::string given = fmt::format("v{}", instruction.inputs[0]);
          return fmt::format(
              "{} = {}", element(0),
              it.reduction ? fmt::format("{} of it and {}", name_of(*it.reduction), given) : given);
        },
        [&](inst::Prefetch it) { return "prefetch " + element(it.operand); },
        [&](inst::Store it) { return fmt::format("{} = {}", element(it.operand), inputs); },
        [&](inst::Reduce it) {
          return fmt::format("{} = {} of {} in {}", element(0), name_of(it.reduction), inputs,
                             name(instruction.dtype));
        });
  }

  const Graph& graph_;
  const Program& program_;
};

}  // namespace

std::string source_name(const Graph& graph, const Program& program, const Access& access) {
  return match(
      access.source, [&](const Strided& it) { return buffer_name(graph, program, it.buffer); },
      [](Counted it) { return std::string(it.unit == Counted::Unit::draw ? "draws" : "indices"); });
}

std::string operator_names(const Graph& graph, const Statement& statement) {
  std::vector<std::string> names;
  for (const std::int32_t node : statement.nodes)
    names.push_back(std::get<OperatorCall>(graph.nodes[node].operation).overload.name());
  return names.empty() ? "a returned number" : fmt::format("{}", fmt::join(names, ", "));
}

std::string print(const Graph& graph, const Program& program) {
  std::string text;
  for (std::size_t i = 0; i < program.statements.size(); ++i)
    text += Printer(graph, program).print(program.statements[i], i + 1);
  for (const auto& [buffer, dtype, layout] : program.outputs) {
    text += fmt::format("return {}: {}{}, strides {}{}\n", buffer_name(graph, program, buffer),
                        name(dtype), to_string(layout.sizes), to_string(layout.strides),
                        layout.offset != 0 ? fmt::format(", from element {}", layout.offset) : "");
  }
  return text;
}

}  // namespace ridgeline::ir
