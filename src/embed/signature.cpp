#include "embed/signature.h"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <map>

#include "core/fail.h"
#include "core/parse.h"
#include "embed/run/tables.h"
#include "ir/input_descriptions.h"

namespace ridgeline::embed {
namespace {

namespace kinds = ir::kinds;

constexpr std::pair<std::string_view, Scalar::Kind> number_kinds[] = {
    {"float", Scalar::Kind::floating},
    {"int", Scalar::Kind::integer},
    {"bool", Scalar::Kind::boolean}};

std::int64_t read_count(std::string_view text) {
  const std::optional<std::int64_t> count =
      core::parse<std::int64_t>(boost::trim_copy(std::string(text)));
  if (!count || *count < 0 || *count == INT64_MAX) {
    fail<ValueError>("\"{}\" is no size; write one as 4096, *, rows, 1..512 or n=1..512", text);
  }
  return *count;
}

class Reader {
 public:
  explicit Reader(const ir::Graph& graph) : declared_(graph.inputs), given_(declared_.size()) {}

  void read(std::string_view text) {
    const auto [named, value] = ir::read_description(text, declared_);
    const std::size_t position =
        named.value_or(std::ranges::count(given_, true, &Given::has_value));
    if (position >= declared_.size()) fail<ValueError>("the kernel has no more inputs");
    if (given_[position]) fail<ValueError>("{} is given twice", name_of(position));
    given_[position] = read_value(value, declared_[position]);
  }

  Signature finish() && {
    std::size_t count = declared_.size();
    while (count > 0 && !given_[count - 1] && can_leave_out(declared_[count - 1])) --count;
    for (std::size_t i = 0; i < count; ++i) {
      const auto context = [&] { return "input " + name_of(i); };
      Value value = given_[i] ? *given_[i] : core::in_context(context, [&] { return imply(i); });
      signature_.inputs.push_back({name_of(i), std::move(value)});
    }
    return std::move(signature_);
  }

 private:
  using Value = decltype(Input::value);
  using Given = std::optional<Value>;

  std::string name_of(std::size_t position) const { return ir::short_name(declared_, position); }
  static bool can_leave_out(const ir::Input& input) {
    return input.symbol ||
           (input.default_value && (input.default_value->kind() & kinds::number) == 0);
  }

  Value read_value(std::string_view text, const ir::Input& declared) {
    if (const auto tensor = ir::read_tensor_description(text, declared))
      return read_tensor(*tensor, declared);
    if (text == "None") return {};
    for (const auto& [name, kind] : number_kinds) {
      if (text == name) return NumberInput{kind};
    }
    const std::optional<Scalar> number = core::parse_scalar(text);
    if (!number) {
      fail<ValueError>(
          "expected a tensor such as float32[*,4096], a number, or float, int or bool for one that "
          "each call gives");
    }
    return *number;
  }

  TensorInput read_tensor(const ir::TensorDescription& described, const ir::Input& declared) {
    TensorInput tensor{.dtype = described.dtype, .strides = described.strides};
    for (const std::string& item : described.sizes) {
      const Dimension dimension = read_dimension(item);
      if (const std::optional<std::int64_t> mark = mark_of(declared, tensor.dimensions.size());
          mark && dimension.varying)
        signature_.sizes[*dimension.varying].traced = *mark;
      tensor.dimensions.push_back(dimension);
    }
    return tensor;
  }

  Dimension read_dimension(std::string_view text) {
    if (text == "*") return add_size({});
    Size size;
    if (!text.empty() && (std::isalpha(text[0]) != 0 || text[0] == '_')) {
      const std::size_t equals = text.find('=');
      size.name = boost::trim_copy(std::string(text.substr(0, equals)));
      if (!boost::all(size.name, boost::is_alnum() || boost::is_any_of("_")))
        fail<ValueError>("a size's name has only letters, digits and _, unlike \"{}\"", size.name);
      if (equals == std::string_view::npos) return add_size(size);
      text.remove_prefix(equals + 1);
    }
    const std::size_t dots = text.find("..");
    if (dots == std::string_view::npos && size.name.empty()) return {read_count(text)};
    if (dots == std::string_view::npos)
      fail<ValueError>("expected a range, as in {}=1..{}", size.name, text);
    size.least = read_count(text.substr(0, dots));
    size.most = read_count(text.substr(dots + 2));
    if (size.least > size.most) fail<ValueError>("the range {} is empty", text);
    return add_size(size);
  }

  /// One of the places that name a size may give its range.
  Dimension add_size(const Size& size) {
    std::vector<Size>& sizes = signature_.sizes;
    const auto known =
        size.name.empty() ? sizes.end() : std::ranges::find(sizes, size.name, &Size::name);
    const auto position = static_cast<std::size_t>(known - sizes.begin());
    if (known == sizes.end()) {
      sizes.push_back(size);
    } else if (known->is_open()) {
      *known = size;
    } else if (!size.is_open() && (size.least != known->least || size.most != known->most)) {
      fail<ValueError>("{} has two different ranges", size.name);
    }
    return {0, position};
  }

  /// For an input that has no description.
  Value imply(std::size_t position) {
    const ir::Input& input = declared_[position];
    if (input.default_value && input.default_value->is_none()) return {};
    // A number that has a default is a setting. It keeps the value that the graph was made with.
    if (input.default_value && (input.default_value->kind() & kinds::number) != 0) {
      const bool has_example = input.example && (input.example->kind() & kinds::number) != 0;
      return (has_example ? input.example : input.default_value)->number().value;
    }
    for (const auto& [name, kind] : number_kinds) {
      if (input.type.kinds == ir::kind_of(kind)) return NumberInput{kind, /*is_implied=*/true};
    }
    if ((input.type.kinds & kinds::tensor) == 0 || !input.type.sizes || !input.type.dtype) {
      fail<ValueError>("the graph does not describe it; add, for example, {}={}", name_of(position),
                       (input.type.kinds & kinds::tensor) != 0 ? "float32[*,4096]" : "float");
    }
    TensorInput tensor{*input.type.dtype};
    for (std::size_t d = 0; d < input.type.sizes->size(); ++d)
      tensor.dimensions.push_back(imply_dimension(position, d));
    return tensor;
  }

  /// What a dimension shares with those that are likely to be equal to it: its symbol, or else its
  /// size in the graph's example.
  static std::optional<std::int64_t> mark_of(const ir::Input& input, std::size_t d) {
    if (input.type.sizes && d < input.type.sizes->size() &&
        (*input.type.sizes)[d] != ir::Type::any_size)
      return (*input.type.sizes)[d];
    if (!input.example || input.example->kind() != kinds::list ||
        d >= input.example->items().size())
      return std::nullopt;
    return input.example->items()[d].number().value.to_int();
  }

  Dimension imply_dimension(std::size_t position, std::size_t d) {
    const std::optional<std::int64_t> mark = mark_of(declared_[position], d);
    if (mark && (*declared_[position].type.sizes)[d] >= 0) return {*mark};
    std::vector<Dimension> alike;
    bool is_ambiguous = !mark;
    for (std::size_t i = 0; i < given_.size(); ++i) {
      const auto* const other = given_[i] ? std::get_if<TensorInput>(&*given_[i]) : nullptr;
      const std::size_t earlier = alike.size();
      for (std::size_t k = 0; other != nullptr && k < other->dimensions.size(); ++k) {
        const Dimension it = other->dimensions[k];
        if (mark_of(declared_[i], k) != mark) continue;
        alike.push_back(it);
        // Unnamed sizes of different inputs are likely to be one, and two of one input are not. An
        // example of 1 may be broadcast, or else vary with the others.
        is_ambiguous |= it != alike[earlier] ||
                        (it != alike[0] && !is_unnamed_like(it, alike[0])) ||
                        (mark == 1 && it != Dimension{1});
      }
    }
    if (is_ambiguous)
      fail<ValueError>("the size of its dimension {} does not follow from the others; describe it",
                       d);
    if (!alike.empty()) return alike[0];
    if (*mark >= 0) return {*mark};
    if (!symbols_.contains(*mark)) symbols_[*mark] = add_size({});
    return symbols_[*mark];
  }

  bool is_unnamed_like(const Dimension& a, const Dimension& b) const {
    if (!a.varying || !b.varying) return false;
    const Size& first = signature_.sizes[*a.varying];
    const Size& second = signature_.sizes[*b.varying];
    return first.name.empty() && second.name.empty() && first.least == second.least &&
           first.most == second.most;
  }

  std::span<const ir::Input> declared_;
  std::vector<Given> given_;
  std::map<std::int64_t, Dimension> symbols_;  ///< those that no description has
  Signature signature_;
};

}  // namespace

std::string Signature::describe(const TensorInput& tensor) const {
  std::vector<std::string> parts;
  parts.reserve(tensor.dimensions.size());
  for (const auto& [fixed, varying] : tensor.dimensions)
    parts.push_back(varying ? sizes[*varying].name : std::to_string(fixed));
  return fmt::format("{}[{}]{}", name(tensor.dtype), fmt::join(parts, ", "),
                     tensor.strides ? ", with strides " + to_string(*tensor.strides) : "");
}

std::string Signature::describe(Ints values) const {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    std::string part = fmt::format("{}={}", sizes[i].name.empty() ? "*" : sizes[i].name, values[i]);
    if (std::ranges::count(parts, part) == 0) parts.push_back(std::move(part));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

Signature read_signature(const ir::Graph& graph, std::span<const std::string> descriptions) {
  Reader reader(graph);
  for (const std::string& text : descriptions) core::in_context(text, [&] { reader.read(text); });
  return std::move(reader).finish();
}

void merge_sizes(Signature& signature, std::span<const std::size_t> same_as) {
  std::vector<Size> kept;
  std::map<std::size_t, std::size_t> new_position;
  for (Input& input : signature.inputs) {
    auto* const tensor = std::get_if<TensorInput>(&input.value);
    if (tensor == nullptr) continue;
    for (Dimension& dimension : tensor->dimensions) {
      if (!dimension.varying) continue;
      const auto [it, is_new] = new_position.emplace(same_as[*dimension.varying], kept.size());
      if (is_new) kept.push_back(signature.sizes[it->first]);
      dimension.varying = it->second;
    }
  }
  if (kept.size() > max_sizes)
    fail<ValueError>("{} sizes vary, and the limit is {}", kept.size(), max_sizes);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (kept[i].name.empty()) kept[i].name = kept.size() == 1 ? "size" : fmt::format("size{}", i);
  }
  signature.sizes = std::move(kept);
}

}  // namespace ridgeline::embed
