#include "frontend/torchscript/import.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "frontend/torchscript/constants.h"
#include "frontend/torchscript/syntax.h"
#include "ops/table.h"
#include "ridgeline/factories.h"

namespace ridgeline::torchscript {
namespace {

namespace kinds = ir::kinds;
using core::fail;

/// What is known of a named value.
struct Binding {
  ir::ValueId id = 0;
  ir::Kinds kinds = 0;
  bool holds_number = false;    ///< a 0-dim tensor that the tracer made from a number or a size
  bool is_number = false;       ///< and that PyTorch promotes as the plain number it was
  bool from_data = false;       ///< a number read from a tensor's elements
  std::string_view function{};  ///< the name of a function whose body the text lacks
  core::Dims literals{};        ///< the integer constants that it is, or that it lists
};

/// Keeps as many as a shape can have, or lists of lists would double them with every node.
void add_literal(core::Dims& literals, std::int64_t literal) {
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
  std::uint32_t number = 0;
  if (definition.type.kinds != kinds::integer || !name.starts_with(prefix) ||
      std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number).ec !=
          std::errc()) {
    return std::nullopt;
  }
  return -std::int64_t{number};
}

class Importer {
 public:
  Importer(std::string_view source_name, const TensorConstants& constants)
      : source_name_(source_name), constants_(constants) {}

  ir::Graph run(const BlockSyntax& syntax, bool dynamic) && {
    for (const Definition& parameter : syntax.parameters) add_input(parameter);
    graph_.body = import_block(syntax);
    if (dynamic) free_sizes();
    return std::move(graph_);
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
    const ir::ValueId id = define(parameter, graph_.add_value()).id;
    if (is_module(parameter)) return;
    if (parameter.type.kinds == 0 ||
        (parameter.type.kinds == kinds::list && parameter.type_text != "int[]")) {
      fail_at<TypeError>(parameter.position, "input {} has the type {:.60}, which is not supported",
                         parameter.name, parameter.type_text);
    }
    graph_.inputs.push_back(
        {std::string(parameter.name), id, parameter.type, symbol_named(parameter)});
  }

  ir::Block import_block(const BlockSyntax& syntax) {
    const std::size_t outer_names = in_scope_.size();
    ir::Block block;
    for (const NodeSyntax& node : syntax.nodes) import_node(node, block);
    for (const Use& result : syntax.results)
      block.results.push_back(look_up(result, "the result").id);
    for (; in_scope_.size() > outer_names; in_scope_.pop_back()) bindings_.erase(in_scope_.back());
    return block;
  }

  void import_node(const NodeSyntax& node, ir::Block& block) {
    if (node.kind == "prim::Constant" || node.kind == "prim::Uninitialized") {
      import_constant(node);
    } else if (node.kind == "prim::GetAttr") {
      if (!is_module(only_result(node))) {
        fail_at(node.position,
                "the graph lacks the value of the attribute {}; compile the module itself, or pass "
                "it as an input",
                attribute(node, "name"));
      }
      define(only_result(node), graph_.add_value());
    } else if (node.kind == "prim::CallFunction" || node.kind == "prim::CallMethod") {
      const bool is_method = node.kind == "prim::CallMethod" || node.arguments.empty();
      fail_at(node.position,
              "the text lacks the body of {}; print .inlined_graph instead of .graph",
              is_method ? attribute(node, "name") : look_up(node.arguments[0], node.kind).function);
    } else if (node.kind == "prim::If") {
      import_branch(node, block);
    } else if (node.kind == "prim::ConstantChunk") {
      import_constant_chunk(node, block);
    } else if (reads_data(node)) {
      define(only_result(node), graph_.add_value()).from_data = true;
    } else {
      import_operator(node, block);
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
        return define_captured(result, *tensor);
      return define_constant(result, ir::Number{std::get<Scalar>(given->second)});
    }
    const std::string_view text = attribute(node, "value");
    if (text.empty()) {
      define(result, graph_.add_constant({})).function = attribute(node, "name");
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
      return define_captured(result, core::in_context(label, make));
    }
    define_constant(result, value);
  }

  /// The tensor is new, so `add_captured` would search all the others for nothing.
  void define_captured(const Definition& result, const Tensor& tensor) {
    graph_.captured.push_back({define(result, graph_.add_value()).id, tensor});
  }

  void define_constant(const Definition& result, const ir::Value& value) {
    Binding& binding = define(result, graph_.add_constant(value));
    binding.holds_number = binding.is_number = result.type.kinds == kinds::tensor;
    const bool is_list = value.kind() == kinds::list;
    for (const ir::Value& item : is_list ? value.items() : std::vector{value}) {
      if (item.kind() == kinds::integer)
        add_literal(binding.literals, item.number().value.to_int());
    }
  }

  ir::Node start_node(const NodeSyntax& node) const {
    return {.overload = {},
            .arguments = {},
            .results = {},
            .label = fmt::format("{}: {}", locate(source_name_, node.position), node.kind)};
  }

  void import_branch(const NodeSyntax& syntax, ir::Block& block) {
    const auto is_well_formed = [&](const BlockSyntax& arm) {
      return arm.parameters.empty() && arm.results.size() == syntax.results.size();
    };
    if (syntax.arguments.size() != 1 || syntax.blocks.size() != 2 ||
        !std::ranges::all_of(syntax.blocks, is_well_formed)) {
      fail_at(syntax.position, "prim::If needs a condition, and two blocks that give its results");
    }
    ir::Node node = start_node(syntax);
    node.arguments = {look_up(syntax.arguments.front(), syntax.kind).id};
    ++open_branches_;
    for (const BlockSyntax& arm : syntax.blocks) node.blocks.push_back(import_block(arm));
    --open_branches_;
    for (const Definition& result : syntax.results) {
      node.results.push_back(define(result, graph_.add_value()).id);
    }
    graph_.add_node(block, std::move(node));
  }

  /// Why the overload does not suit the node, or nothing if it does.
  std::string objection(const NodeSyntax& node, ir::Overload overload) const {
    const ir::Schema& op = *overload.op;
    const bool has_out = overload.form == ir::Form::out;
    if (node.arguments.size() < (has_out ? 1U : 0U) ||
        !op.takes(node.arguments.size() - (has_out ? 1 : 0))) {
      return fmt::format("does not take {} arguments", node.arguments.size());
    }
    const ir::Parameter out{"out", "Tensor", kinds::tensor};
    for (std::size_t i = 0; i < node.arguments.size(); ++i) {
      const bool is_out = has_out && i + 1 == node.arguments.size();
      if (!is_out && i >= op.parameters.size()) break;
      const ir::Parameter& parameter = is_out ? out : op.parameters[i];
      const Binding& given = look_up(node.arguments[i], node.kind);
      if (((given.kinds | (given.holds_number ? kinds::number : 0)) & parameter.accepts) != 0) {
        continue;
      }
      return fmt::format("needs {} for {}, but {} is {}", ir::describe(parameter.accepts),
                         parameter.name, node.arguments[i].name, ir::describe(given.kinds));
    }
    return {};
  }

  ir::Overload resolve(const NodeSyntax& node) const {
    constexpr std::string_view prefix = "aten::";
    const std::vector<ir::Overload> overloads =
        ops::find_overloads(node.kind.substr(node.kind.starts_with(prefix) ? prefix.size() : 0));
    if (overloads.empty() || !node.blocks.empty()) {
      fail_at(node.position, "{} is not supported; see \"ridgeline ops\"", node.kind);
    }
    // PyTorch prints every argument, so an overload that needs no default is the one that it means.
    for (const bool exactly : {true, false}) {
      for (const ir::Overload& overload : overloads) {
        const std::size_t count = overload.op->parameters.size();
        const auto suits = [&](ir::Overload form, std::size_t arguments) {
          return (!exactly || arguments == node.arguments.size()) && objection(node, form).empty();
        };
        if (suits(overload, count)) return overload;
        const ir::Overload out{overload.op, ir::Form::out};
        if (overload.form == ir::Form::plain && overload.op->has(ir::trait::has_out) &&
            suits(out, count + 1)) {
          return out;
        }
      }
    }
    fail_at<TypeError>(node.position, "{} {}", node.kind, objection(node, overloads.front()));
  }

  /// Adds a node of one argument that the text leaves implicit.
  ir::ValueId convert(const NodeSyntax& user, std::string_view name, ir::ValueId value,
                      ir::Block& block) {
    ir::Node node = start_node(user);
    const ir::ValueId result = graph_.add_value();
    node.overload = ops::find_operator(name);
    node.arguments = {value};
    node.results = {result};
    graph_.add_node(block, std::move(node));
    return result;
  }

  /// In a branch, a node that we cannot run fails only the calls that reach it. Inlined functions
  /// have many in blocks that never run.
  void import_refusal(const NodeSyntax& syntax, ir::Block& block, std::string message) {
    ir::Node node = start_node(syntax);
    node.label = "in a branch that this call takes";
    node.overload = ops::find_operator("prim::RaiseException");
    node.arguments = {graph_.add_constant(std::move(message))};
    graph_.add_node(block, std::move(node));
    for (const Definition& result : syntax.results) define(result, graph_.add_constant({}));
  }

  void import_operator(const NodeSyntax& syntax, ir::Block& block) {
    ir::Node node = start_node(syntax);
    try {
      node.overload = resolve(syntax);
    } catch (const Error& refusal) {
      if (open_branches_ == 0) throw;
      return import_refusal(syntax, block, refusal.what());
    }
    const ir::Schema& op = *node.overload.op;
    const bool has_several = op.has(ir::trait::unpacks) ||
                             (op.has(ir::trait::returns_pair) && syntax.results.size() == 2);
    if (!has_several && !syntax.results.empty()) only_result(syntax);

    bool all_numbers = true;
    core::Dims literals;
    for (const Use& use : syntax.arguments) {
      const Binding& given = look_up(use, syntax.kind);
      const std::size_t i = node.arguments.size();
      const ir::Parameter* const parameter = i < op.parameters.size() ? &op.parameters[i] : nullptr;
      const bool needs_tensor = given.is_number && parameter && parameter->accepts == kinds::tensor;
      node.arguments.push_back(needs_tensor ? convert(syntax, "prim::NumToTensor", given.id, block)
                                            : given.id);
      if (parameter && parameter->type == "Sizes") {
        literal_sizes_.insert(given.literals.begin(), given.literals.end());
      }
      if (op.variadic && given.kinds == kinds::integer) {
        for (const std::int64_t literal : given.literals) add_literal(literals, literal);
      }
      all_numbers &= given.holds_number || (given.kinds & kinds::tensor) == 0;
    }
    for (const Definition& result : syntax.results) {
      Binding& binding = define(result, graph_.add_value());
      binding.literals = literals;
      binding.holds_number =
          binding.kinds == kinds::tensor && all_numbers && !op.has(ir::trait::unpacks);
      node.keeps_numbers = (binding.kinds & kinds::tensor) == 0;
      node.results.push_back(binding.id);
    }
    graph_.add_node(block, std::move(node));
    // TorchScript's power of two ints is a float.
    if (op.name() == "pow" && !syntax.results.empty() &&
        syntax.results[0].type.kinds == kinds::floating) {
      Binding& power = bindings_.at(syntax.results[0].name);
      power.id = convert(syntax, "Float", power.id, block);
    }
  }

  /// Its count and dimension are attributes of the node.
  void import_constant_chunk(const NodeSyntax& syntax, ir::Block& block) {
    if (syntax.arguments.size() != 1) fail_at(syntax.position, "{} takes one tensor", syntax.kind);
    ir::Node node = start_node(syntax);
    node.overload = ops::find_operator(syntax.kind);
    node.arguments = {look_up(syntax.arguments.front(), syntax.kind).id};
    for (const std::string_view name : {"chunks", "dim"}) {
      const auto parse = [&] { return parse_constant(attribute(syntax, name), {kinds::integer}); };
      node.arguments.push_back(graph_.add_constant(core::in_context(node.label, parse)));
    }
    for (const Definition& result : syntax.results) {
      node.results.push_back(define(result, graph_.add_value()).id);
    }
    graph_.add_node(block, std::move(node));
  }

  void free_sizes() {
    for (ir::Input& input : graph_.inputs) {
      if (!input.type.sizes) continue;
      input.type.strides.reset();
      for (std::int64_t& size : *input.type.sizes) {
        if (size >= 0 && (size == 1 || !literal_sizes_.contains(size))) size = ir::Type::any_size;
      }
    }
  }

  std::string_view source_name_;
  const TensorConstants& constants_;
  ir::Graph graph_;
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
