// Mutations that add a call of an overload of an operator, with hard values as its arguments.
// Changing bytes alone would hardly ever get past the names and the counts of arguments.

#include <fmt/ranges.h>

#include "frontend/torchscript/samples.h"
#include "fuzz/fuzzing.h"
#include "ops/table.h"
#include "support/tensors.h"

namespace ridgeline::test {
namespace {

namespace kinds = ir::kinds;

constexpr std::int64_t hard_integers[] = {4,         5,         6,         7,         11,
                                          15,        -2,        -3,        64,        1LL << 31,
                                          1LL << 32, 1LL << 57, 1LL << 62, INT64_MAX, INT64_MIN + 1,
                                          INT64_MIN};
constexpr std::string_view hard_floats[] = {"0.",   "-0.",    "0.5",   "1.",   "2.",
                                            "-1.5", "1e-320", "inf",   "-inf", "nan",
                                            "1e19", "1e308",  "-1e308"};
constexpr std::string_view words[] = {"",          "none",     "tanh",    "floor",    "trunc",
                                      "cpu",       "fro",      "{} {}",   "constant", "reflect",
                                      "replicate", "circular", "sum",     "prod",     "mean",
                                      "amax",      "add",      "nearest", "linear",   "bilinear"};
constexpr std::string_view dtypes[] = {"Bool",   "Byte",   "Char",       "Short", "Int",
                                       "Long",   "Half",   "BFloat16",   "Float", "Double",
                                       "UInt16", "UInt64", "Float8_e5m2"};
constexpr std::string_view shapes[] = {"",
                                       "1",
                                       "0",
                                       "70",
                                       "2, 3, 4",
                                       "3, 0, 4",
                                       "3, 1",
                                       "17, 33",
                                       "2, 3, 4, 5",
                                       "*, SS(-2)",
                                       "536870912, 536870912"};

std::string new_graph(Random& random) {
  if (random.one_in(8)) {
    return std::string(
        random.pick(std::array{traced_sample, scripted_sample, frozen_sample, branching_sample}));
  }
  const std::string_view shape = random.pick(shapes);
  return fmt::format("graph(%x : {}({}), %y : {}({})):\nreturn (%x)", random.pick(dtypes), shape,
                     random.pick(dtypes), random.one_in(4) ? random.pick(shapes) : shape);
}

/// Adds nodes to the text of a graph that lacks its `return`.
class NodeWriter {
 public:
  NodeWriter(std::string_view start, Random& random) : text_(start), random_(random) {}

  /// The whole graph, which returns the result of one more call.
  std::string with_call() && {
    const ops::Operator& op = ops::operators()[random_.bits() % ops::operators().size()];
    std::vector<std::string> arguments;
    for (const ir::Parameter& parameter : op.parameters) {
      if (parameter.default_value && random_.one_in(3)) break;
      arguments.push_back(argument_for(parameter));
    }
    while (op.variadic && !random_.one_in(3)) arguments.push_back(value(kinds::any));
    if (op.has(ir::trait::has_out) && random_.one_in(10)) arguments.push_back(value(kinds::tensor));

    const std::string_view name = random_.pick(op.names);
    const std::string call =
        fmt::format("{}{}{}({})", name.find("::") == std::string_view::npos ? "aten::" : "", name,
                    op.has(ir::trait::has_in_place) && random_.one_in(5) ? "_" : "",
                    fmt::join(arguments, ", "));
    const std::string result = define(result_type(op), call);
    return fmt::format("{}return ({})", text_, result);
  }

 private:
  std::string_view result_type(const ops::Operator& op) {
    if (op.has(ir::trait::returns_list)) return "Tensor[]";
    const bool may_be_other = op.has(ir::trait::is_internal) || op.on_numbers.has_value();
    if (!may_be_other || random_.one_in(2)) return "Tensor";
    return random_.pick(std::array{"int", "float", "bool", "int[]"});
  }

  std::string define(std::string_view type, std::string_view call) {
    std::string name = fmt::format("%{}", text_.size());
    text_ += fmt::format("{} : {} = {}\n", name, type, call);
    return name;
  }

  template <class T>
  std::string constant(std::string_view type, const T& value) {
    return define(type, fmt::format("prim::Constant[value={}]()", value));
  }

  /// An earlier value whose type starts with one of these letters, or nothing.
  std::string earlier(std::string_view initials) {
    std::vector<std::string> names;
    for (std::size_t at = 0; (at = text_.find(" : ", at + 1)) < text_.size() - 3;) {
      const std::size_t start = text_.rfind('%', at);
      if (start != std::string::npos && initials.find(text_[at + 3]) != std::string_view::npos) {
        names.push_back(text_.substr(start, at - start));
      }
    }
    if (names.empty()) return {};
    return random_.one_in(2) ? names.back() : random_.pick(names);
  }

  std::int64_t integer() {
    return random_.one_in(4) ? random_.pick(hard_integers) : random_.between(-1, 3);
  }

  std::string argument_for(const ir::Parameter& parameter) {
    if (parameter.type != "Tensors" && parameter.type != "Indices") {
      const bool indexes = parameter.name.starts_with("ind") || parameter.name == "target";
      return indexes && parameter.type == "Tensor" && !random_.one_in(8) ? indices()
                                                                         : value(parameter.accepts);
    }
    std::vector<std::string> items(random_.between(1, 3));
    for (std::string& item : items) {
      const bool may_be_other = parameter.type == "Tensors" || random_.one_in(3);
      item = !may_be_other ? indices()
                           : value(kinds::tensor | (parameter.type == "Indices" ? kinds::none : 0));
    }
    return define("Tensor[]", fmt::format("prim::ListConstruct({})", fmt::join(items, ", ")));
  }

  /// Mostly small ones. The others are as wild as the inputs, which lie against guard pages.
  std::string indices() {
    const std::string int64 = constant("int", detail::facts(DType::int64).torch_code);
    std::string whole =
        define("Tensor", fmt::format("aten::to({}, {})", value(kinds::tensor), int64));
    if (random_.one_in(4)) return whole;
    const std::string bound = constant("int", random_.between(1, 3));
    return define("Tensor", fmt::format("aten::remainder({}, {})", whole, bound));
  }

  std::string value(ir::Kinds accepted) {
    ir::Kinds kind = (accepted & kinds::tensor) != 0 && !random_.one_in(3) ? kinds::tensor : 0;
    while ((kind & accepted) == 0) kind = 1 << random_.between(0, 9);
    if (kind == kinds::tensor) return earlier("TBCSILHFU");
    if (const std::string other = earlier("ifb"); !other.empty() && random_.one_in(10)) {
      return other;
    }
    if (kind == kinds::none) return define("NoneType", "prim::Constant()");
    if (kind == kinds::boolean) return constant("bool", random_.between(0, 1));
    if (kind == kinds::floating) return constant("float", random_.pick(hard_floats));
    if (kind == kinds::device) return constant("Device", "\"cpu\"");
    if (kind == kinds::text) return constant("str", fmt::format("\"{}\"", random_.pick(words)));
    if (kind != kinds::list) return constant("int", integer());
    Sizes items(random_.between(0, 4));
    for (std::int64_t& item : items) item = integer();
    return constant("int[]", fmt::format("[{}]", fmt::join(items, ", ")));
  }

  std::string text_;
  Random& random_;
};

}  // namespace
}  // namespace ridgeline::test

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t capacity, unsigned seed) {
  using namespace ridgeline::test;
  Random random(seed);
  if (random.one_in(2)) return LLVMFuzzerMutate(data, size, capacity);
  std::string text(as_text(data, size));
  if (text.rfind("return") == std::string::npos || random.one_in(5)) text = new_graph(random);
  text.resize(text.rfind("return"));
  return replace_input(NodeWriter(text, random).with_call(), data, size, capacity);
}
