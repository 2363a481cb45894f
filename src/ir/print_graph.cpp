#include <fmt/format.h>

#include "core/match.h"
#include "ir/print.h"

namespace ridgeline::ir {
namespace {

using core::match;

std::string print_constant(const Value& value) {
  return match(
      static_cast<const Value::variant&>(value), [](std::monostate) { return std::string("None"); },
      [](const TensorValue&) { return std::string("a tensor"); },
      [](Number it) { return to_string(it.value); },
      [](const List& it) {
        std::vector<std::string> items;
        for (const Value& item : *it.items) items.push_back(print_constant(item));
        return fmt::format("[{}]", fmt::join(items, ", "));
      },
      [](DType it) { return std::string(name(it)); }, [](Device it) { return name(it); },
      [](MemoryFormat it) { return std::string(core::memory_format_names[static_cast<int>(it)]); },
      [](const std::string& it) { return fmt::format("{:?}", it); });
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph), constants_(graph.value_count) {
    for (const auto& [id, value] : graph.constants) constants_[id] = &value;
  }

  std::string print() {
    for (const auto& [input_name, id, type, symbol, default_value, example] : graph_.inputs) {
      text_ += fmt::format("%{} = input {}: {}{}{}\n", id, input_name,
                           type.dtype ? std::string(name(*type.dtype)) : describe(type.kinds),
                           type.sizes ? declared_shape(*type.sizes) : "",
                           default_value ? ", or else " + print_constant(*default_value) : "");
    }
    for (std::size_t i = 0; i < graph_.captured.size(); ++i) {
      const auto& [id, tensor] = graph_.captured[i];
      text_ += fmt::format("%{} = captured{}: {}{}\n", id, i, name(tensor.dtype()),
                           to_string(tensor.sizes()));
    }
    print(graph_.main, "", "return");
    return std::move(text_);
  }

 private:
  /// Constants stand in place. With `operation`, they and `out` show their parameters' names.
  std::string list(std::span<const ValueId> ids, const OperatorCall* operation = nullptr) const {
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const Value* const constant = constants_[ids[i]];
      std::string prefix;
      if (operation && operation->overload.form == Form::out && i + 1 == ids.size()) {
        prefix = "out=";
      } else if (operation && constant && i < operation->overload.op->parameters.size()) {
        prefix = fmt::format("{}=", operation->overload.op->parameters[i].name);
      }
      parts.push_back(prefix + (constant ? print_constant(*constant) : fmt::format("%{}", ids[i])));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  void print(const Sequence& sequence, const std::string& indent, std::string_view last_word) {
    for (const std::int32_t position : sequence.nodes) {
      const Node& node = graph_.nodes[position];
      text_ += indent + list(node.results) + (node.results.empty() ? "" : " = ");
      match(
          node.operation,
          [&](const OperatorCall& it) {
            text_ += fmt::format("{}({})\n", it.overload.name(), list(node.arguments, &it));
          },
          [&](const Branch& it) {
            text_ += fmt::format("if {}:\n", list(node.arguments));
            print(it.arms[0], indent + "  ", "yield");
            text_ += indent + "else:\n";
            print(it.arms[1], indent + "  ", "yield");
          });
    }
    text_ += fmt::format("{}{}{}{}\n", indent, last_word, sequence.results.empty() ? "" : " ",
                         list(sequence.results));
  }

  const Graph& graph_;
  std::vector<const Value*> constants_;  ///< by id; null for other values
  std::string text_;
};

}  // namespace

std::string print(const Graph& graph) { return Printer(graph).print(); }

}  // namespace ridgeline::ir
