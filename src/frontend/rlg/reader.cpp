#include "frontend/rlg/reader.h"

#include <unordered_map>

#include "core/fail.h"
#include "core/read_only.h"
#include "core/transfer.h"
#include "frontend/builder.h"
#include "frontend/rlg/format.h"
#include "frontend/rlg/literals.h"
#include "frontend/rlg/weights.h"

namespace ridgeline::rlg {
namespace {

namespace kinds = ir::kinds;
using frontend::Position, frontend::Scanner, frontend::ValueIds;

bool accept_header(Scanner& scanner) {
  return scanner.accept("ridgeline") && scanner.accept("graph");
}

void read_header(Scanner& scanner) {
  const Position start = scanner.position();
  const std::string_view text = scanner.rest();
  if (!accept_header(scanner)) {
    const bool is_wide = text.substr(0, 4).find('\0') != std::string_view::npos;
    scanner.fail_at(
        start,
        fmt::format("this is not a graph file, which starts with \"ridgeline graph {}\"{}", version,
                    is_wide                      ? " in UTF-8"
                    : text.starts_with("graph(") ? "; compile reads TorchScript"
                                                 : ""));
  }
  const std::int64_t found = scanner.integer();
  if (found < 1) scanner.fail_at(start, fmt::format("there is no format {}", found));
  if (found > version) {
    scanner.fail_at(
        start,
        fmt::format(
            "the file has format {}, and this release reads only up to {}; upgrade Ridgeline",
            found, version));
  }
}

bool is_size(const ir::Value& it) {
  return it.kind() == kinds::integer && it.number().value.to_int() >= 0;
}

/// Binding a call's arguments relies on these.
void check_input(const ir::Input& input) {
  const ir::Kinds taken = input.type.kinds;
  if (input.symbol && taken != kinds::integer) fail<ValueError>("only an int can be a size");
  if (input.default_value && (input.default_value->kind() & taken) == 0) {
    fail<ValueError>("the default is {}, but the input is {}",
                     ir::describe(input.default_value->kind()), ir::describe(taken));
  }
  if (!input.example) return;
  const bool fits =
      input.example->kind() == kinds::list
          ? (taken & kinds::tensor) != 0 && std::ranges::all_of(input.example->items(), is_size)
          : (input.example->kind() & taken & kinds::number) != 0;
  if (!fits)
    fail<ValueError>("the example is neither a tensor's sizes nor a number that the input takes");
}

class Reader {
 public:
  Reader(std::string_view text, std::string_view source_name)
      : scanner_(text, source_name), source_name_(source_name), text_size_(text.size()) {}

  /// The captured tensors have no elements yet.
  ir::Graph read_graph() {
    read_header(scanner_);
    return builder_.finish(sequence("return", 0));
  }

  void read_weights(ir::Graph& graph) {
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Position start = scanner_.position();
      const Tensor elements = read_weight(i, weights_[i], scanner_);
      graph.captured[i].value = core::read_only_view(
          at(start, [&] { return core::on_device(elements, weights_[i].device); }));
    }
    scanner_.expect("end");
    if (!scanner_.at_end()) scanner_.fail_expecting("nothing after \"end\"");
  }

 private:
  struct Name {
    std::string_view text;
    Position position;
  };

  /// Errors gain the position.
  template <class Function>
  std::invoke_result_t<Function> at(Position position, const Function& function) const {
    return core::in_context([&] { return frontend::locate(source_name_, position); }, function);
  }

  Name name() {
    const Position position = scanner_.position();
    if (!scanner_.at("%")) scanner_.fail_expecting("a value such as %0");
    return {scanner_.word("a value such as %0"), position};
  }

  void define(std::span<const Name> names, const ValueIds& ids) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!ids_.try_emplace(names[i].text, ids[i]).second)
        scanner_.fail_at(names[i].position, fmt::format("{:.40} is defined twice", names[i].text));
      in_scope_.push_back(names[i].text);
    }
  }

  /// A constant, or the name of a value.
  ir::ValueId value() {
    if (!scanner_.at("%")) return builder_.add_constant(literals_.constant());
    const Name used = name();
    const auto found = ids_.find(used.text);
    if (found == ids_.end())
      scanner_.fail_at(used.position, fmt::format("{:.40} is not defined", used.text));
    return found->second;
  }

  void check_limits() const {
    if (text_size_ - scanner_.rest().size() > max_text_bytes)
      scanner_.fail_here(
          fmt::format("the graph has more than the limit of {} bytes", max_text_bytes));
    if (value_count_ > max_values)
      scanner_.fail_here(fmt::format("the graph has more than the limit of {} values", max_values));
  }

  ValueIds sequence(std::string_view last_word, int depth) {
    if (depth > max_block_depth)
      scanner_.fail_here(fmt::format("branches nest more than {} deep", max_block_depth));
    const std::size_t outer_names = in_scope_.size();
    while (!scanner_.at(last_word)) {
      if (scanner_.at_end()) scanner_.fail_expecting(fmt::format("\"{}\"", last_word));
      statement(depth);
      check_limits();
    }
    const int line = scanner_.position().line;
    scanner_.expect(last_word);
    ValueIds results;
    if (!scanner_.at_end() && scanner_.position().line == line)
      literals_.items([&] { results.push_back(value()); });
    check_limits();
    for (; in_scope_.size() > outer_names; in_scope_.pop_back()) ids_.erase(in_scope_.back());
    return results;
  }

  void statement(int depth) {
    std::vector<Name> names;
    if (scanner_.at("%")) {
      literals_.items([&] { names.push_back(name()); });
      scanner_.expect("=");
    }
    value_count_ += names.size();
    const Position position = scanner_.position();
    const std::string_view word = scanner_.word("an operator");
    const bool declares = word == "input" || word.starts_with("captured");
    if (word == "if") return define(names, branch(position, names.size(), depth));
    if (!declares) return define(names, call(position, word, names.size()));
    if (names.size() != 1 || depth > 0)
      scanner_.fail_at(position, "an input or a weight is one value, and is outside all branches");
    define(names, {word == "input" ? input(position) : captured(position, word)});
  }

  ir::ValueId input(Position position) {
    ir::Input input{literals_.name()};
    scanner_.expect(":");
    input.type = literals_.type();
    while (scanner_.accept(",")) {
      if (scanner_.accept("strides")) {
        input.type.strides = literals_.ints();
      } else if (scanner_.accept("like")) {
        input.example = literals_.constant();
      } else if (scanner_.accept("the")) {
        scanner_.expect("size");
        input.symbol = literals_.symbol();
      } else if (scanner_.accept("or")) {
        scanner_.expect("else");
        input.default_value = literals_.constant();
      } else {
        scanner_.fail_expecting(R"("strides", "the size", "like" or "or else")");
      }
    }
    at(position, [&] { check_input(input); });
    return builder_.add_input(std::move(input));
  }

  ir::ValueId captured(Position position, std::string_view word) {
    if (word != fmt::format("captured{}", weights_.size()))
      scanner_.fail_at(position,
                       fmt::format("the next weight must be captured{}", weights_.size()));
    scanner_.expect(":");
    Weight weight{literals_.dtype(), {}};
    const Dims sizes = literals_.ints();
    weight.layout = at(position, [&] { return core::contiguous_layout(sizes); });
    while (scanner_.accept(",")) {
      if (scanner_.accept("strides")) {
        weight.layout.strides = literals_.ints();
      } else if (scanner_.accept("on")) {
        weight.device = literals_.device();
      } else {
        scanner_.fail_expecting(R"("strides" or "on")");
      }
    }
    gap_bytes_ += at(position, [&] { return weight.gap_bytes(); });
    if (gap_bytes_ > max_gap_bytes) {
      scanner_.fail_at(
          position,
          fmt::format("the gaps between the weights' elements pass the limit of {} bytes; "
                      "make the weights contiguous",
                      max_gap_bytes));
    }
    weights_.push_back(std::move(weight));
    return builder_.add_captured(core::allocate({}, {}, DType::uint8, {}));
  }

  ValueIds branch(Position position, std::size_t result_count, int depth) {
    const ir::ValueId condition = value();
    const auto arm = [&](std::size_t which) {
      if (which == 1) scanner_.expect("else");
      scanner_.expect(":");
      ValueIds results = sequence("yield", depth + 1);
      if (results.size() != result_count) {
        scanner_.fail_at(position, fmt::format("the branch has {} results, but an arm yields {}",
                                               result_count, results.size()));
      }
      return results;
    };
    return builder_.add_branch(condition, label(position, "if"), arm);
  }

  std::string label(Position position, std::string_view name) const {
    return fmt::format("{}:{}: {}", source_name_, position.line, name);
  }

  /// Gives what the text says of the argument, as ir::print spells it.
  ops::Given argument(ValueIds& arguments) {
    ops::Given given{kinds::tensor};
    if (literals_.at_letter()) {
      Scanner ahead = scanner_;
      const std::string_view word = ahead.word("a parameter");
      if (ahead.accept("=")) {
        given = {kinds::any & ~(kinds::none | kinds::text | kinds::list), word};
        scanner_ = ahead;
      }
    }
    const ir::Kinds marked = scanner_.accept("str")    ? kinds::text
                             : scanner_.accept("list") ? kinds::list
                                                       : 0;
    if (marked != 0) scanner_.expect("(");
    const bool is_constant = !scanner_.at("%");
    arguments.push_back(value());
    if (marked != 0) {
      scanner_.expect(")");
      given.kinds = marked;
    }
    if (is_constant) given.kinds = builder_.graph().constants.back().value.kind();
    return given;
  }

  /// Arguments go by name, so an operator may since have gained overloads, parameters with defaults
  /// and kinds of argument.
  static ops::Match resolve(const ops::OverloadSet& overloads, std::vector<ops::Given> given) {
    ops::Match match{};
    if (overloads.try_resolve(given, match)) return match;
    // In an arm that never runs, TorchScript may leave None in place of any value.
    for (ops::Given& it : given) it.kinds = it.kinds == kinds::none ? kinds::any : it.kinds;
    return overloads.resolve(given);
  }

  ValueIds call(Position position, std::string_view name, std::size_t result_count) {
    const ops::OverloadSet* const overloads = ops::find_overloads(name, ops::Style::script);
    if (overloads == nullptr)
      scanner_.fail_at(position, fmt::format("{:.40} is not an operator of this release", name));
    ValueIds arguments;
    std::vector<ops::Given> given;
    scanner_.expect("(");
    if (!scanner_.at(")")) literals_.items([&] { given.push_back(argument(arguments)); });
    scanner_.expect(")");
    const bool keeps_numbers = scanner_.accept(",");
    if (keeps_numbers) {
      scanner_.expect("keeping");
      scanner_.expect("numbers");
    }
    return at(position, [&] {
      const ops::Match match = core::in_context(name, [&] { return resolve(*overloads, given); });
      const ir::Schema& op = *match.overload().op;
      if (match.out && !given[*match.out].has_keyword())
        fail<ValueError>("{}: has too many arguments; an output is written as out=", name);
      if (result_count > 1 && !op.gives_several() && !op.has(ir::trait::unpacks))
        fail<ValueError>("{} has one result, not {}", name, result_count);
      return builder_.add_call(match, arguments,
                               {label(position, name), result_count, keeps_numbers});
    });
  }

  Scanner scanner_;
  Literals literals_{scanner_};
  std::string_view source_name_;
  std::size_t text_size_;
  frontend::GraphBuilder builder_;
  std::unordered_map<std::string_view, ir::ValueId> ids_;
  std::vector<std::string_view> in_scope_;
  std::size_t value_count_ = 0;
  std::vector<Weight> weights_;
  std::int64_t gap_bytes_ = 0;
};

}  // namespace

bool has_header(std::string_view text) {
  Scanner scanner(text, "");
  return accept_header(scanner);
}

void check_start(std::string_view start, std::size_t size, std::string_view source_name) {
  if (std::cmp_greater(size, max_file_bytes))
    fail<ValueError>("{}: the file has more than the limit of {} bytes", source_name,
                     max_file_bytes);
  // Comments may come before the header, but no more of them than this.
  constexpr std::size_t header_bytes = 1 << 16;
  if (start.size() < header_bytes) return;
  Scanner scanner(start.substr(0, header_bytes), source_name);
  read_header(scanner);
}

ir::Graph read(std::string_view text, std::string_view source_name) {
  Reader reader(text, source_name);
  ir::Graph graph = reader.read_graph();
  reader.read_weights(graph);
  return graph;
}

void check_graph(std::string_view text, std::string_view source_name) {
  Reader(text, source_name).read_graph();
}

}  // namespace ridgeline::rlg
