#include "frontend/torchscript/import.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "core/parse.h"
#include "frontend/builder.h"
#include "frontend/torchscript/constants.h"
#include "frontend/torchscript/syntax.h"
#include "ridgeline/factories.h"

namespace ridgeline::torchscript {
namespace {

namespace kinds = ir::kinds;
using frontend::ValueIds;

/// What is known of a named value.
struct Binding {
  ir::ValueId id = 0;
  ir::Kinds kinds = 0;
  bool holds_number = false;    ///< a 0-dim tensor that the tracer made from a number or a size
  bool is_number = false;       ///< and that PyTorch promotes as the plain number it was
  bool from_data = false;       ///< a number read from a tensor's elements
  std::string_view function{};  ///< the name of a function whose body the text lacks
  Dims literals{};              ///< the integer constants that it is, or that it lists
};

/// Keeps as many as a shape can have, or lists of lists would double them with every node.
void add_literal(Dims& literals, std::int64_t literal) {
  if (std::ssize(literals) < max_rank && std::ranges::count(literals, literal) == 0) {
    literals.push_back(literal);
  }
}

std::string_view attribute(const NodeSyntax& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  return found != node.attributes.end() ? found->text : std::string_view();
}

bool is_module(const Definition& definition) {
  return definition.type_text.starts_with("__torch__");
}

/// -2 for "%SS_2".
std::optional<std::int64_t> symbol_named(const Definition& definition) {
  constexpr std::string_view prefix = "%SS_";
  const std::string_view name = definition.name;
  if (definition.type.kinds != kinds::integer || !name.starts_with(prefix)) return std::nullopt;
  const std::string_view rest = name.substr(prefix.size());
  const auto number =
      core::parse<std::uint32_t>(rest.substr(0, rest.find_first_not_of("0123456789")));
  return number ? std::optional(-std::int64_t{*number}) : std::nullopt;
}

class Importer {
 public:
  Importer(std::string_view source_name, const TensorConstants& constants)
      : source_name_(source_name), constants_(constants) {}

  ir::Graph run(const BlockSyntax& syntax, bool dynamic) && {
    for (const Definition& parameter : syntax.parameters) add_input(parameter);
    ir::Graph graph = builder_.finish(import_block(syntax));
    if (dynamic) free_sizes(graph);
    return graph;
  }

 private:
  template <class Exception = ValueError, class... Values>
  [[noreturn]] void fail_at(Position position, fmt::format_string<Values...> format,
                            Values&&... values) const {
    fail<Exception>("{}: {}", locate(source_name_, position),
                    fmt::format(format, std::forward<Values>(values)...));
  }

  Binding& define(const Definition& definition, ir::ValueId id) {
    const auto [entry, is_new] =
        bindings_.try_emplace(definition.name, Binding{id, definition.type.kinds});
    if (!is_new) fail_at(definition.position, "{} is defined twice", definition.name);
    in_scope_.push_back(definition.name);
    return entry->second;
  }

  /// For a name that has no value in our graph, such as a module's. It reads as None.
  Binding& define_absent(const Definition& definition) {
    return define(definition, builder_.add_constant({}));
  }

  /// `user` is the node, or the "return", that needs the value.
  const Binding& look_up(const Use& use, std::string_view user) const {
    const auto found = bindings_.find(use.name);
    if (found == bindings_.end()) fail_at(use.position, "{} is not defined", use.name);
    if (found->second.from_data) {
      fail_at(use.position,
              "{} depends on a tensor's data through {}, which a fused graph cannot wait for", user,
              use.name);
    }
    return found->second;
  }

  void add_input(const Definition& parameter) {
    if (is_module(parameter)) return void(define_absent(parameter));
    if (parameter.type.kinds == 0 ||
        (parameter.type.kinds == kinds::list && parameter.type_text != "int[]")) {
      fail_at<TypeError>(parameter.position, "input {} has the type {:.60}, which is not supported",
                         parameter.name, parameter.type_text);
    }
    define(parameter, builder_.add_input({.name = std::string(parameter.name),
                                          .type = parameter.type,
                                          .symbol = symbol_named(parameter)}));
  }

  ValueIds import_block(const BlockSyntax& syntax) {
    const std::size_t outer_names = in_scope_.size();
    for (const NodeSyntax& node : syntax.nodes) import_node(node);
    ValueIds results;
    for (const Use& result : syntax.results) results.push_back(look_up(result, "the result").id);
    for (; in_scope_.size() > outer_names; in_scope_.pop_back()) bindings_.erase(in_scope_.back());
    return results;
  }

  void import_node(const NodeSyntax& node) {
    if (node.kind == "prim::Constant" || node.kind == "prim::Uninitialized") {
      import_constant(node);
    } else if (node.kind == "prim::GetAttr") {
      if (!is_module(only_result(node))) {
        fail_at(node.position,
                "the graph lacks the value of the attribute {}; compile the module itself, or pass "
                "it as an input",
                attribute(node, "name"));
      }
      define_absent(only_result(node));
    } else if (node.kind == "prim::CallFunction" || node.kind == "prim::CallMethod") {
      const bool is_method = node.kind == "prim::CallMethod" || node.arguments.empty();
      fail_at(node.position,
              "the text lacks the body of {}; print .inlined_graph instead of .graph",
              is_method ? attribute(node, "name") : look_up(node.arguments[0], node.kind).function);
    } else if (node.kind == "prim::If") {
      import_branch(node);
    } else if (node.kind == "prim::ConstantChunk") {
      import_constant_chunk(node);
    } else if (reads_data(node)) {
      define_absent(only_result(node)).from_data = true;
    } else {
      import_operator(node);
    }
  }

  const Definition& only_result(const NodeSyntax& node) const {
    if (node.results.size() != 1) {
      fail_at(node.position, "{} has one result, not {}", node.kind, node.results.size());
    }
    return node.results.front();
  }

  bool reads_data(const NodeSyntax& node) const {
    constexpr std::string_view readers[] = {"aten::Bool", "aten::Int", "aten::Float", "aten::item"};
    if (std::ranges::count(readers, node.kind) == 0 || node.arguments.size() != 1) return false;
    const Binding& source = look_up(node.arguments.front(), node.kind);
    return source.kinds == kinds::tensor && !source.holds_number;
  }

  void import_constant(const NodeSyntax& node) {
    const Definition& result = only_result(node);
    if (const auto given = constants_.find(result.name); given != constants_.end()) {
      if (const auto* tensor = std::get_if<Tensor>(&given->second))
        return void(define(result, builder_.add_captured(*tensor)));
      return define_constant(result, ir::Number{std::get<Scalar>(given->second)});
    }
    const std::string_view text = attribute(node, "value");
    if (text.empty()) {
      define_absent(result).function = attribute(node, "name");
      return;
    }
    const std::string label = locate(source_name_, node.position);
    const ir::Value value =
        core::in_context(label, [&] { return parse_constant(text, result.type); });
    // The tracer wraps Python's numbers as float64 and int64 tensors. Others were real tensors,
    // and so were the attributes of a frozen module.
    const DType dtype = result.type.dtype.value_or(DType::float64);
    if ((dtype != DType::float64 && dtype != DType::int64) ||
        (result.type.dtype && result.name.starts_with("%self."))) {
      const auto make = [&] { return full({}, value.number().value, dtype); };
      return void(define(result, builder_.add_captured(core::in_context(label, make))));
    }
    define_constant(result, value);
  }

  void define_constant(const Definition& result, const ir::Value& value) {
    Binding& binding = define(result, builder_.add_constant(value));
    binding.holds_number = binding.is_number = result.type.kinds == kinds::tensor;
    const bool is_list = value.kind() == kinds::list;
    for (const ir::Value& item : is_list ? value.items() : std::vector{value}) {
      if (item.kind() == kinds::integer)
        add_literal(binding.literals, item.number().value.to_int());
    }
  }

  std::string label_of(const NodeSyntax& node) const {
    return fmt::format("{}: {}", locate(source_name_, node.position), node.kind);
  }

  void define_results(const NodeSyntax& node, const ValueIds& ids) {
    for (std::size_t i = 0; i < ids.size(); ++i) define(node.results[i], ids[i]);
  }

  void import_branch(const NodeSyntax& syntax) {
    const auto is_well_formed = [&](const BlockSyntax& arm) {
      return arm.parameters.empty() && arm.results.size() == syntax.results.size();
    };
    if (syntax.arguments.size() != 1 || syntax.blocks.size() != 2 ||
        !std::ranges::all_of(syntax.blocks, is_well_formed)) {
      fail_at(syntax.position, "prim::If needs a condition, and two blocks that give its results");
    }
    const ir::ValueId condition = look_up(syntax.arguments.front(), syntax.kind).id;
    const auto import_arm = [&](std::size_t arm) { return import_block(syntax.blocks[arm]); };
    ++open_branches_;
    define_results(syntax, builder_.add_branch(condition, label_of(syntax), import_arm));
    --open_branches_;
  }

  ops::Match resolve(const NodeSyntax& node) const {
    constexpr std::string_view prefix = "aten::";
    const ops::OverloadSet* const overloads = ops::find_overloads(
        node.kind.substr(node.kind.starts_with(prefix) ? prefix.size() : 0), ops::Style::script);
    if (overloads == nullptr || !node.blocks.empty())
      fail_at(node.position, "{} is not supported; see \"ridgeline ops\"", node.kind);
    std::vector<ops::Given> given;
    for (const Use& use : node.arguments) {
      const Binding& it = look_up(use, node.kind);
      given.push_back({static_cast<ir::Kinds>(it.kinds | (it.holds_number ? kinds::number : 0))});
    }
    const auto describe = [&](std::size_t k) {
      return fmt::format("{}, {}", node.arguments[k].name,
                         ir::describe(look_up(node.arguments[k], node.kind).kinds));
    };
    return core::in_context(label_of(node), [&] { return overloads->resolve(given, describe); });
  }

  /// Adds a node of one argument that the text leaves implicit.
  ir::ValueId convert(const NodeSyntax& user, std::string_view name, ir::ValueId value) {
    return builder_.add_call(ops::only_overload(name), {value}, {label_of(user)})[0];
  }

  /// In a branch, a node that we cannot run fails only the calls that reach it. Inlined functions
  /// have many in arms that never run.
  void import_refusal(const NodeSyntax& syntax, std::string message) {
    builder_.add_call(ops::only_overload("prim::RaiseException"),
                      {builder_.add_constant(std::move(message))},
                      {"in a branch that this call takes", 0});
    for (const Definition& result : syntax.results) define_absent(result);
  }

  void import_operator(const NodeSyntax& syntax) {
    ops::Match match{};
    try {
      match = resolve(syntax);
    } catch (const Error& refusal) {
      if (open_branches_ == 0) throw;
      return import_refusal(syntax, refusal.what());
    }
    const ir::Schema& op = *match.overload().op;
    const bool has_several = op.has(ir::trait::unpacks) ||
                             (op.has(ir::trait::returns_pair) && syntax.results.size() == 2);
    if (!has_several && !syntax.results.empty()) only_result(syntax);

    bool all_numbers = true;
    Dims literals;
    ValueIds arguments;
    for (const Use& use : syntax.arguments) {
      const Binding& given = look_up(use, syntax.kind);
      const ir::Parameter* const parameter =
          arguments.size() < match.count ? &op.parameters[arguments.size()] : nullptr;
      const bool needs_tensor = given.is_number && parameter && parameter->accepts == kinds::tensor;
      arguments.push_back(needs_tensor ? convert(syntax, "prim::NumToTensor", given.id) : given.id);
      if (parameter && parameter->type == "Sizes")
        literal_sizes_.insert(given.literals.begin(), given.literals.end());
      if (op.variadic && given.kinds == kinds::integer) {
        for (const std::int64_t literal : given.literals) add_literal(literals, literal);
      }
      all_numbers &= given.holds_number || (given.kinds & kinds::tensor) == 0;
    }
    const ir::Kinds declared =
        syntax.results.empty() ? kinds::tensor : syntax.results.back().type.kinds;
    ValueIds results = builder_.add_call(
        match, arguments,
        {label_of(syntax), syntax.results.size(), (declared & kinds::tensor) == 0});
    // TorchScript's power of two ints is a float.
    if (op.name() == "pow" && declared == kinds::floating)
      results[0] = convert(syntax, "Float", results[0]);
    for (std::size_t i = 0; i < results.size(); ++i) {
      Binding& binding = define(syntax.results[i], results[i]);
      binding.literals = literals;
      binding.holds_number =
          binding.kinds == kinds::tensor && all_numbers && !op.has(ir::trait::unpacks);
    }
  }

  /// Its count and dimension are attributes of the node.
  void import_constant_chunk(const NodeSyntax& syntax) {
    if (syntax.arguments.size() != 1) fail_at(syntax.position, "{} takes one tensor", syntax.kind);
    ValueIds arguments{look_up(syntax.arguments.front(), syntax.kind).id};
    for (const std::string_view name : {"chunks", "dim"}) {
      const auto parse = [&] { return parse_constant(attribute(syntax, name), {kinds::integer}); };
      arguments.push_back(builder_.add_constant(core::in_context(label_of(syntax), parse)));
    }
    define_results(syntax, builder_.add_call(ops::only_overload(syntax.kind), arguments,
                                             {label_of(syntax), syntax.results.size()}));
  }

  void free_sizes(ir::Graph& graph) const {
    for (ir::Input& input : graph.inputs) {
      if (!input.type.sizes) continue;
      input.type.strides.reset();
      for (std::int64_t& size : *input.type.sizes) {
        if (size >= 0 && (size == 1 || !literal_sizes_.contains(size))) size = ir::Type::any_size;
      }
    }
  }

  std::string_view source_name_;
  const TensorConstants& constants_;
  frontend::GraphBuilder builder_;
  std::unordered_map<std::string_view, Binding> bindings_;
  std::vector<std::string_view> in_scope_;
  std::set<std::int64_t> literal_sizes_;
  int open_branches_ = 0;
};

}  // namespace

ir::Graph import(std::string_view text, std::string_view source_name, bool dynamic,
                 const TensorConstants& constants) {
  return Importer(source_name, constants).run(parse(text, source_name), dynamic);
}

}  // namespace ridgeline::torchscript
