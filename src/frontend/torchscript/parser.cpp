#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "frontend/torchscript/limits.h"
#include "frontend/torchscript/syntax.h"

namespace ridgeline::torchscript {
namespace {

namespace kinds = ir::kinds;

/// Counts what takes far more memory than its text does.
struct Tally {
  std::string_view what;
  std::size_t limit;
  std::size_t count = 0;
};

constexpr std::pair<std::string_view, ir::Kinds> other_types[] = {
    {"Tensor", kinds::tensor}, {"int", kinds::integer},   {"float", kinds::floating},
    {"bool", kinds::boolean},  {"Scalar", kinds::number}, {"number", kinds::number},
    {"NoneType", kinds::none}, {"None", kinds::none},     {"str", kinds::text},
    {"Device", kinds::device}, {"Any", kinds::any}};

class Parser {
 public:
  Parser(std::string_view text, std::string_view source_name) : scanner_(text, source_name) {}

  BlockSyntax graph() {
    // A fusion group that PyTorch printed under its parent graph.
    if (scanner_.accept("with")) {
      scanner_.word("the name of a subgraph");
      scanner_.expect("=");
    }
    scanner_.expect("graph");
    BlockSyntax body = block("return", 0);
    if (scanner_.at("with")) {
      scanner_.fail_here(
          "subgraphs are not supported; pass the text from this \"with\" on, or print "
          ".inlined_graph");
    }
    if (!scanner_.at_end()) scanner_.fail_expecting("the end of the text");
    return body;
  }

 private:
  void count(Tally& tally, std::size_t more = 1) {
    tally.count += more;
    if (tally.count <= tally.limit) return;
    scanner_.fail_here(fmt::format("the text has more than {} {}", tally.limit, tally.what));
  }

  /// Reads items separated by commas, up to and including `closing`.
  template <class Item>
  void list(std::string_view closing, const Item& item) {
    if (scanner_.accept(closing)) return;
    Tally length{"items in one list", max_list_length};
    do {
      count(length);
      count(items_);
      item();
    } while (scanner_.accept(","));
    if (!scanner_.accept(closing)) scanner_.fail_expecting(fmt::format("\",\" or \"{}\"", closing));
  }

  Use use() {
    const Position position = scanner_.position();
    if (!scanner_.at("%")) scanner_.fail_expecting("a value such as %x");
    return {scanner_.word("a value such as %x"), position};
  }

  std::vector<Use> uses() {
    std::vector<Use> values;
    scanner_.expect("(");
    list(")", [&] { values.push_back(use()); });
    return values;
  }

  Definition definition() {
    count(values_);
    Definition result{use(), {kinds::tensor}, "Tensor"};
    if (!scanner_.accept(":")) return result;
    const std::string_view start = scanner_.rest();
    result.type = type();
    result.type_text = scanner_.since(start);
    return result;
  }

  /// A type that we have no values of, such as a module, has no kinds.
  ir::Type type() {
    ir::Type result{kinds::list};
    if (!scanner_.at("(")) result = named_type(scanner_.word("a type"));
    if (scanner_.accept("(")) {
      if (result.kinds == kinds::tensor) {
        tensor_details(result);
      } else {
        list(")", [&] { scanner_.balanced_text(); });
      }
    }
    while (scanner_.at("[") || scanner_.at("?")) {
      if (scanner_.accept("?")) {
        result.kinds |= kinds::none;
      } else {
        scanner_.expect("[");
        list("]", [&] { scanner_.balanced_text(); });
        result = {kinds::list};
      }
    }
    return result;
  }

  static ir::Type named_type(std::string_view name) {
    for (const auto& [known, kinds] : other_types) {
      if (name == known) return {kinds};
    }
    // "FloatTensor" is how PyTorch prints a tensor of unknown rank.
    if (name.ends_with("Tensor")) name.remove_suffix(std::string_view("Tensor").size());
    for (const DType dtype : all_dtypes) {
      if (name == detail::facts(dtype).torchscript_name) return {kinds::tensor, dtype};
    }
    return {0};
  }

  std::int64_t size() {
    if (scanner_.accept("*")) return ir::Type::any_size;
    const Position position = scanner_.position();
    const bool symbolic = scanner_.accept("SS");
    if (symbolic) scanner_.expect("(");
    const std::int64_t value = scanner_.integer();
    if (symbolic) scanner_.expect(")");
    if ((value < 0) != symbolic) scanner_.fail_at(position, "a size is 0 or more, * or SS(-n)");
    return value;
  }

  void tensor_details(ir::Type& type) {
    const Position position = scanner_.position();
    Dims& sizes = type.sizes.emplace();
    list(")", [&] {
      if (scanner_.accept("strides")) {
        scanner_.expect("=");
        scanner_.expect("[");
        Dims& strides = type.strides.emplace();
        list("]", [&] { strides.push_back(scanner_.integer()); });
      } else if (scanner_.accept("requires_grad") || scanner_.accept("device")) {
        scanner_.expect("=");
        scanner_.balanced_text();
      } else {
        sizes.push_back(size());
      }
    });
    Dims known = sizes;
    std::ranges::replace_if(known, [](std::int64_t size) { return size < 0; }, 1);
    try {
      core::check_sizes(known);
      if (type.strides && type.strides->size() != sizes.size()) type.strides.reset();
      if (type.strides) core::extent(known, *type.strides);
    } catch (const ValueError& error) {
      scanner_.fail_at(position, error.what());
    }
  }

  BlockSyntax block(std::string_view terminator, int depth) {
    if (depth > max_block_depth) {
      scanner_.fail_here(fmt::format("blocks nest more than {} deep", max_block_depth));
    }
    BlockSyntax result;
    scanner_.expect("(");
    list(")", [&] { result.parameters.push_back(definition()); });
    scanner_.expect(":");
    while (!scanner_.accept(terminator)) result.nodes.push_back(node(terminator, depth));
    result.results = uses();
    return result;
  }

  NodeSyntax node(std::string_view terminator, int depth) {
    count(nodes_);
    NodeSyntax result;
    if (scanner_.at("%") || scanner_.at("=")) {
      list("=", [&] { result.results.push_back(definition()); });
    }
    result.position = scanner_.position();
    result.kind = scanner_.word(result.results.empty() ? fmt::format("a node or \"{}\"", terminator)
                                                       : "an operator");
    if (result.kind.find("::") == std::string_view::npos) {
      scanner_.fail_at(
          result.position,
          fmt::format("expected an operator such as aten::add, or \"{}\"", terminator));
    }
    if (scanner_.accept("[")) {
      list("]", [&] {
        const std::string_view name = scanner_.word("an attribute");
        scanner_.expect("=");
        result.attributes.push_back({name, scanner_.balanced_text()});
        count(items_, std::ranges::count(result.attributes.back().text, ','));
      });
    }
    result.arguments = uses();
    if (scanner_.accept(",")) {
      if (!scanner_.at("scope")) scanner_.fail_expecting("\"scope\"");
      scanner_.skip_line();
    }
    while (scanner_.accept(fmt::format("block{}", result.blocks.size()))) {
      count(nodes_);
      result.blocks.push_back(block("->", depth + 1));
    }
    return result;
  }

  frontend::Scanner scanner_;
  Tally nodes_{"nodes and blocks", max_nodes};
  Tally values_{"values", max_values};
  Tally items_{"items in all its lists", max_list_items};
};

}  // namespace

BlockSyntax parse(std::string_view text, std::string_view source_name) {
  if (text.size() > max_text_bytes) {
    fail<ValueError>("{}: the text has more than the limit of {} bytes", source_name,
                     max_text_bytes);
  }
  if (text.find('\0') != std::string_view::npos) {
    fail<ValueError>(
        "{}: this is not UTF-8 text; save what print(function.inlined_graph) shows, as UTF-8",
        locate(source_name, {}));
  }
  return Parser(text, source_name).graph();
}

}  // namespace ridgeline::torchscript
