#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/match.h"
#include "ir/print.h"

namespace ridgeline::ir {
namespace {

using core::match;

/// Escapes bytes and not characters, so that any bytes come back, whatever an editor's encoding.
std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') {
      result += {'\\', c == '\n' ? 'n' : c};
    } else if (c >= ' ' && c <= '~') {
      result += c;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return result + '"';
}

/// The shortest digits that give the same bits. A NaN with a payload shows those bits.
std::string print_number(Scalar number) {
  const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  const double value = number.to_double();
  return std::isnan(value) &&
                 bits(std::abs(value)) != bits(std::numeric_limits<double>::quiet_NaN())
             ? fmt::format("nan({:#x})", bits(value))
             : to_string(number);
}

std::string print_constant(const Value& value) {
  return match(
      static_cast<const Value::variant&>(value), [](std::monostate) { return std::string("None"); },
      [](const TensorValue&) { return std::string("a tensor"); },
      [](Number it) { return print_number(it.value); },
      [](const List& it) {
        std::vector<std::string> items;
        for (const Value& item : *it.items) items.push_back(print_constant(item));
        return fmt::format("[{}]", fmt::join(items, ", "));
      },
      [](DType it) { return std::string(name(it)); }, [](Device it) { return name(it); },
      [](MemoryFormat it) { return std::string(core::memory_format_names[static_cast<int>(it)]); },
      [](const std::string& it) { return quoted(it); });
}

/// "a float", or "float32[*, 3] or None".
std::string print_type(const Type& type) {
  if (!type.dtype && !type.sizes) return describe(type.kinds);
  const Kinds others = type.kinds & ~kinds::tensor;
  return (type.dtype ? std::string(name(*type.dtype)) : describe(kinds::tensor)) +
         (type.sizes ? declared_shape(*type.sizes) : "") +
         (others != 0 ? " or " + describe(others) : "");
}

std::string print_input(const Input& input) {
  const bool is_plain = !input.name.empty() && std::ranges::all_of(input.name, is_plain_in_name);
  std::string text = fmt::format("input {}: {}", is_plain ? input.name : quoted(input.name),
                                 print_type(input.type));
  if (input.type.strides) text += ", strides " + to_string(*input.type.strides);
  if (input.symbol) text += fmt::format(", the size SS({})", *input.symbol);
  if (input.example) text += ", like " + print_constant(*input.example);
  if (input.default_value) text += ", or else " + print_constant(*input.default_value);
  return text;
}

std::string print_captured(std::size_t position, const Tensor& tensor) {
  std::string text =
      fmt::format("captured{}: {}{}", position, name(tensor.dtype()), to_string(tensor.sizes()));
  if (tensor.strides() != Ints(core::dense_strides(tensor.sizes())))
    text += ", strides " + to_string(tensor.strides());
  if (tensor.device() != Device{}) text += ", on " + name(tensor.device());
  return text;
}

/// Only an operator whose operands may be tensors or numbers has a choice of what to give.
bool shows_kept_numbers(const OperatorCall& call) {
  const std::vector<Parameter>& parameters = call.overload.op->parameters;
  return call.keeps_numbers && !parameters.empty() &&
         parameters[0].accepts == (kinds::tensor | kinds::number);
}

class Printer {
 public:
  explicit Printer(const Graph& graph)
      : graph_(graph), constants_(graph.value_count), numbers_(graph.value_count) {
    for (const auto& [id, value] : graph.constants) constants_[id] = &value;
  }

  std::string print() {
    for (const Input& input : graph_.inputs)
      text_ += define({&input.value, 1}) + print_input(input) + '\n';
    for (std::size_t i = 0; i < graph_.captured.size(); ++i) {
      const auto& [id, tensor] = graph_.captured[i];
      text_ += define({&id, 1}) + print_captured(i, tensor) + '\n';
    }
    print(graph_.main, "", "return");
    return std::move(text_);
  }

 private:
  /// Numbers the values, and gives the start of their line.
  std::string define(std::span<const ValueId> ids) {
    for (const ValueId id : ids) numbers_[id] = defined_++;
    return ids.empty() ? "" : list(ids) + " = ";
  }

  /// Constants stand in place.
  std::string value(ValueId id) const {
    return constants_[id] ? print_constant(*constants_[id]) : fmt::format("%{}", numbers_[id]);
  }

  std::string list(std::span<const ValueId> ids) const {
    return fmt::format(
        "{}", fmt::join(ids | std::views::transform([&](ValueId id) { return value(id); }), ", "));
  }

  /// The text must tell the overloads apart. So only an operand that is computed goes without its
  /// parameter's name, and a computed value that must be a string or a list is marked.
  std::string argument(ValueId id, const Parameter& parameter) const {
    const Kinds taken = constants_[id] ? 0 : parameter.accepts & ~kinds::none;
    if ((taken & kinds::tensor) != 0) return value(id);
    if (taken == kinds::text) return fmt::format("{}=str({})", parameter.name, value(id));
    if (taken == kinds::list) return fmt::format("{}=list({})", parameter.name, value(id));
    return fmt::format("{}={}", parameter.name, value(id));
  }

  std::string arguments(std::span<const ValueId> ids, Overload overload) const {
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (overload.form == Form::out && i + 1 == ids.size()) {
        parts.push_back("out=" + value(ids[i]));
      } else if (i < overload.op->parameters.size()) {
        parts.push_back(argument(ids[i], overload.op->parameters[i]));
      } else {
        parts.push_back(value(ids[i]));
      }
    }
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  void print(const Sequence& sequence, const std::string& indent, std::string_view last_word) {
    for (const std::int32_t position : sequence.nodes) {
      const Node& node = graph_.nodes[position];
      text_ += indent + define(node.results);
      match(
          node.operation,
          [&](const OperatorCall& it) {
            text_ += fmt::format("{}({}){}\n", it.overload.name(),
                                 arguments(node.arguments, it.overload),
                                 shows_kept_numbers(it) ? ", keeping numbers" : "");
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
  std::vector<std::int32_t> numbers_;    ///< by id
  std::int32_t defined_ = 0;
  std::string text_;
};

}  // namespace

bool is_plain_in_name(char character) {
  const auto within = [&](char first, char last) {
    return character >= first && character <= last;
  };
  return within('a', 'z') || within('A', 'Z') || within('0', '9') ||
         std::string_view("_.%[]").find(character) != std::string_view::npos;
}

std::string print(const Graph& graph) { return Printer(graph).print(); }

}  // namespace ridgeline::ir
