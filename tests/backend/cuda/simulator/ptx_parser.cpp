#include <fmt/format.h>

#include <cctype>
#include <map>
#include <optional>

#include "backend/cuda/simulator/memory.h"
#include "backend/cuda/simulator/ptx.h"

namespace ridgeline::simulator::ptx {
namespace {

std::vector<std::string> tokens_of(std::string_view text) {
  constexpr std::string_view punctuation = "{}()[],;:@!+=";
  std::vector<std::string> tokens;
  for (std::size_t at = 0; at < text.size();) {
    if (text.substr(at, 2) == "//") {
      at = text.find('\n', at);
    } else if (std::isspace(text[at]) != 0) {
      ++at;
    } else {
      const std::size_t end = std::max(at + 1, text.find_first_of(" \t\n{}()[],;:@!+=", at));
      const bool single = punctuation.find(text[at]) != punctuation.npos;
      tokens.emplace_back(text.substr(at, single ? 1 : end - at));
      at += tokens.back().size();
    }
  }
  return tokens;
}

std::optional<Type> type_named(const std::string& name) {
  if (name == "pred") return Type{'b', 1};
  if (name.size() < 2 || std::string_view("busf").find(name[0]) == name.npos ||
      name.find_first_not_of("0123456789", 1) != name.npos) {
    return {};
  }
  return Type{name[0], std::stoi(name.substr(1))};
}

std::uint64_t number_in(const std::string& text) {
  if (text.starts_with("0f") || text.starts_with("0d")) return std::stoull(text.substr(2), {}, 16);
  return std::stoull(text, {}, 0);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(tokens_of(text)) {}

  Module parse() && {
    while (at_ < tokens_.size()) {
      const std::string& word = take();
      if (word == ".func" || word == ".entry") read_function(word == ".entry");
      if (word == ".global") read_constant();
      if (word == ".shared") read_variable(module_.shared_bytes, module_names_);
    }
    return std::move(module_);
  }

 private:
  using Names = std::map<std::string, Operand>;

  const std::string& peek() const { return tokens_.at(at_); }
  const std::string& take() { return tokens_.at(at_++); }
  bool accept(std::string_view token) { return peek() == token && ++at_ != 0; }
  void skip_past(std::string_view token) {
    while (take() != token) {
    }
  }

  /// From after its space, as in ".align 8 .b8 name[40]". Arrays are always of bytes.
  void read_variable(std::size_t& used, Names& names, std::uint64_t tag = 0) {
    while (peek().starts_with('.')) {
      if (take() == ".align") take();
    }
    const std::string& name = take();
    std::size_t bytes = parameter_bytes;
    if (accept("[")) {
      bytes = number_in(take());
      take();
    }
    used = (used + parameter_bytes - 1) / parameter_bytes * parameter_bytes;
    // The parameters of calls are declared anew for each.
    if (names.try_emplace(name, Operand{0, used | tag}).second) used += bytes;
  }

  void read_constant() {
    std::size_t end = module_.constants.size();
    read_variable(end, module_names_, constant_bit);
    const std::size_t bytes = number_in(tokens_[at_ - 2]);
    module_.constants.resize(end);
    for (std::size_t i = end - bytes; take() != ";";) {
      if (std::isdigit(tokens_[at_ - 1][0]) != 0) {
        module_.constants.at(i++) = static_cast<std::byte>(number_in(tokens_[at_ - 1]));
      }
    }
  }

  void read_parameters(Function& function) {
    if (!accept("(")) return;
    while (!accept(")")) {
      accept(",");
      take();
      read_variable(function.private_bytes, names_);
      ++function.parameter_count;
    }
  }

  void read_function(bool is_kernel) {
    names_ = module_names_;
    names_.insert({{"%tid.x", {thread_index}}, {"%ctaid.x", {block_index}}});
    Function function{.name = {}, .is_kernel = is_kernel};
    read_parameters(function);
    function.name = take();
    read_parameters(function);
    const auto [entry, is_new] =
        module_names_.try_emplace(function.name, Operand{0, module_.functions.size()});
    if (is_new) module_.functions.emplace_back();
    while (peek() != "{" && peek() != ";") take();
    if (take() == ";") return;
    read_body(function);
    module_.functions[entry->second.constant] = std::move(function);
  }

  void read_body(Function& function) {
    std::map<std::string, std::size_t> labels;
    std::vector<std::pair<std::size_t, std::string>> branches;
    for (int depth = 1; depth > 0;) {
      if (accept("{")) {
        ++depth;
      } else if (accept("}")) {
        --depth;
      } else if (accept(".reg") || accept(".pragma")) {
        skip_past(";");
      } else if (accept(".param") || accept(".local")) {
        read_variable(function.private_bytes, names_);
      } else if (accept(".shared")) {
        read_variable(module_.shared_bytes, names_);
      } else if (tokens_.at(at_ + 1) == ":") {
        labels[take()] = function.code.size();
        take();
      } else if (!accept(";")) {
        function.code.push_back(read_instruction(function));
        if (function.code.back().opcode != op("bra")) continue;
        branches.emplace_back(function.code.size() - 1, tokens_[at_ - 2]);
      }
    }
    for (const auto& [position, label] : branches) {
      function.code[position].operands = {{0, labels.at(label)}};
    }
  }

  /// Any new name is a register.
  Operand operand_named(const std::string& name, Function& function) {
    if (std::isdigit(name[0]) != 0 || name[0] == '-') return {0, number_in(name)};
    const auto slot = static_cast<std::uint32_t>(function.register_count);
    const auto [entry, is_new] = names_.try_emplace(name, Operand{slot});
    if (is_new) ++function.register_count;
    return entry->second;
  }

  static void read_mnemonic(const std::string& text, Instruction& instruction) {
    const auto position_in = [&](const auto& table, const std::string& word) {
      const auto* const found = std::ranges::find(table, word);
      if (found == std::end(table)) throw Misuse(fmt::format("{} is not simulated", text));
      return static_cast<int>(found - table);
    };
    std::size_t dot = text.find('.');
    instruction.opcode = position_in(opcodes, text.substr(0, dot));
    while (dot != text.npos) {
      const std::size_t start = dot + 1;
      dot = text.find('.', start);
      const std::string word = text.substr(start, dot - start);
      if (const std::optional<Type> type = type_named(word)) {
        (instruction.type.bits == 0 ? instruction.type : instruction.source_type) = *type;
      } else {
        instruction.modifier_bits |= std::uint64_t{1} << position_in(modifiers, word);
      }
    }
  }

  Instruction read_instruction(Function& function) {
    Instruction instruction;
    if (accept("@")) {
      instruction.guard_negated = accept("!");
      instruction.guard = operand_named(take(), function).slot;
    }
    read_mnemonic(take(), instruction);
    instruction.starts_with_list = peek() == "{" || peek() == "(";
    while (!accept(";")) {
      const std::string& token = take();
      if (token == "+") {
        instruction.operands.back().constant += number_in(take());
      } else if (token.find_first_of("{}()[],") == token.npos) {
        instruction.operands.push_back(operand_named(token, function));
      }
    }
    return instruction;
  }

  std::vector<std::string> tokens_;
  std::size_t at_ = 0;
  Module module_;
  Names module_names_;
  Names names_;  ///< of the current function
};

}  // namespace

Module parse(std::string_view text) { return Parser(text).parse(); }

}  // namespace ridgeline::simulator::ptx
