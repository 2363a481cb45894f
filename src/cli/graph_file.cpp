#include "cli/graph_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>

#include "core/fail.h"
#include "core/layout.h"
#include "core/plain.h"
#include "frontend/torchscript/limits.h"
#include "lab/integers.h"
#include "lab/nearest.h"
#include "lab/shell.h"
#include "ridgeline/factories.h"

namespace ridgeline::cli {
namespace {

using runtime::InputDescription;
using Kind = InputDescription::Kind;
using Sizes = std::vector<std::int64_t>;

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  file.peek();
  if (file.fail()) core::fail<RuntimeError>("{}: cannot read: {}", path, std::strerror(errno));
  // A file may have no end. The reader needs only enough of it to refuse it.
  std::string text;
  for (std::istreambuf_iterator<char> next(file), end;
       next != end && text.size() <= torchscript::max_text_bytes; ++next) {
    text += *next;
  }
  return text;
}

/// PyTorch prints the input `x` as %x.1.
std::string short_name(const std::string& name, std::span<const InputDescription> all) {
  const std::string stem = name.substr(0, name.rfind('.'));
  const auto shares_it = [&](const InputDescription& other) {
    return other.name.substr(0, other.name.rfind('.')) == stem;
  };
  return std::ranges::count_if(all, shares_it) == 1 ? stem : name;
}

template <class Number>
std::optional<Scalar> parse_as(std::string_view text) {
  Number value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size()) return {};
  return value;
}

Scalar parse_number(std::string_view text, Kind kind) {
  if (text == "True" || text == "true") return true;
  if (text == "False" || text == "false") return false;
  const auto whole = kind == Kind::floating ? std::nullopt : parse_as<std::int64_t>(text);
  const auto number = whole ? whole : parse_as<double>(text);
  if (!number) core::fail<ValueError>("expected a number, or a tensor such as float32[64,32]");
  return *number;
}

Sizes parse_list(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) {
    core::fail<ValueError>("expected a list such as [64,32], not \"{}\"", text);
  }
  return lab::parse_integers(text.substr(1, text.size() - 2));
}

GraphInput parse_input(std::string_view text, const InputDescription& declared) {
  const std::size_t bracket = text.find('[');
  if (bracket == std::string_view::npos) return {.number = parse_number(text, declared.kind)};
  const std::size_t colon = std::min(text.find(':', bracket), text.size());
  GraphInput input{.dtype = bracket > 0 ? parse_dtype(text.substr(0, bracket))
                                        : declared.dtype.value_or(DType::float32),
                   .sizes = parse_list(text.substr(bracket, colon - bracket))};
  if (std::ranges::any_of(input.sizes, [](std::int64_t size) { return size < 0; })) {
    core::fail<ValueError>("a size is negative");
  }
  if (colon == text.size()) return input;
  input.strides = parse_list(text.substr(colon + 1));
  if (input.strides->size() != input.sizes.size())
    core::fail<ValueError>("each size needs one stride");
  return input;
}

/// The inputs that the flags give, by position.
std::map<std::size_t, GraphInput> parse_inputs(std::span<const std::string> flags,
                                               std::span<const InputDescription> declared) {
  std::vector<std::string> names;
  for (const InputDescription& input : declared) names.push_back(short_name(input.name, declared));
  std::map<std::size_t, GraphInput> given;
  for (const std::string& flag : flags) {
    core::in_context("--input " + flag, [&] {
      const std::size_t equals = flag.find('=');
      if (equals == std::string::npos)
        core::fail<ValueError>("expected NAME=float32[64,32] or NAME=0.1");
      if (names.empty()) core::fail<ValueError>("the graph has no input");
      const std::size_t start = flag.starts_with('%') ? 1 : 0;
      const std::string name = flag.substr(start, equals - start);
      std::size_t i = 0;
      while (i < names.size() && names[i] != name && declared[i].name != name) ++i;
      if (i == names.size()) core::fail<ValueError>("no such input; {}", lab::suggest(name, names));
      if (!given.emplace(i, parse_input(flag.substr(equals + 1), declared[i])).second) {
        core::fail<ValueError>("{} is given twice", name);
      }
    });
  }
  return given;
}

/// A %SS_n, which calls leave out.
bool is_symbol(const InputDescription& input) {
  return input.optional && input.name.starts_with("SS_");
}

/// The values of the symbolic sizes.
class Symbols {
 public:
  explicit Symbols(bool may_invent) : may_invent_(may_invent) {}

  void learn(const InputDescription& declared, const GraphInput& given) {
    if (is_symbol(declared) && given.number) {
      const auto symbol = parse_as<std::int64_t>(declared.name.substr(std::strlen("SS_")));
      if (symbol) values_[-symbol->to_int()] = given.number->to_int();
    }
    if (!declared.sizes || declared.sizes->size() != given.sizes.size()) return;
    for (std::size_t axis = 0; axis < given.sizes.size(); ++axis) {
      if ((*declared.sizes)[axis] != -1) values_[(*declared.sizes)[axis]] = given.sizes[axis];
    }
  }

  /// Under `--dynamic`, a declared size stands for whatever it was replaced by in another input.
  std::optional<Sizes> resolve(Sizes sizes) {
    for (std::int64_t& size : sizes) {
      if (may_invent_ && size < -1) values_.emplace(size, 30 + std::ssize(values_));
      if (values_.contains(size) && size != 1) size = values_[size];
      if (size < 0) return {};
    }
    return sizes;
  }

 private:
  bool may_invent_;
  std::map<std::int64_t, std::int64_t> values_;
};

std::optional<GraphInput> from_text(const InputDescription& declared, Symbols& symbols) {
  if (declared.kind != Kind::tensor || !declared.sizes) return {};
  const std::optional<Sizes> sizes = symbols.resolve(*declared.sizes);
  if (!sizes) return {};
  GraphInput input{.dtype = declared.dtype.value_or(DType::float32), .sizes = *sizes};
  const bool has_strides = declared.strides && declared.strides->size() == sizes->size() &&
                           std::ranges::none_of(*declared.strides, [](auto s) { return s < 0; });
  if (has_strides && sizes == declared.sizes && !core::is_contiguous(*sizes, *declared.strides)) {
    input.strides = declared.strides;
  }
  return input;
}

std::string example_for(const InputDescription& declared) {
  if (declared.kind == Kind::boolean) return "True";
  if (declared.kind == Kind::integer) return "2";
  if (declared.kind != Kind::tensor) return "0.5";
  Sizes sizes = declared.sizes.value_or(Sizes{-1, -1});
  std::ranges::replace_if(sizes, [](std::int64_t size) { return size < 0; }, 256);
  return to_string({.dtype = declared.dtype.value_or(DType::float32), .sizes = sizes});
}

Tensor random_tensor(Ints sizes, DType dtype) {
  if (is_floating_point(dtype)) return randn(sizes, dtype);
  return dtype == DType::bool_ ? randint(0, 2, sizes, dtype) : randint(1, 101, sizes, dtype);
}

}  // namespace

std::string to_string(const GraphInput& input) {
  if (input.number) return ridgeline::to_string(*input.number);
  const std::string text = fmt::format("{}[{}]", name(input.dtype), fmt::join(input.sizes, ","));
  return input.strides ? fmt::format("{}:[{}]", text, fmt::join(*input.strides, ",")) : text;
}

GraphFile::GraphFile(const std::string& path, const GraphOptions& options)
    : path_(path),
      name_(std::filesystem::path(path).stem()),
      options_(options),
      text_(read_text(path)),
      kernel_(compile(text_, {.dynamic = options.dynamic, .source_name = path})),
      declared_(runtime::describe_inputs(kernel_)) {}

bool GraphFile::may_vary(std::size_t input, std::size_t axis) const {
  const auto& sizes = declared_[input].sizes;
  return !sizes || axis >= sizes->size() || (*sizes)[axis] < 0;
}

std::vector<GraphInput> GraphFile::inputs(bool invent_sizes) const {
  // Compiled as dynamic, the graph has forgotten the sizes that it was traced with.
  const std::vector<InputDescription> written =
      options_.dynamic ? runtime::describe_inputs(compile(text_, {.source_name = path_}))
                       : declared_;
  const auto given = parse_inputs(options_.inputs, written);
  Symbols symbols(invent_sizes);
  for (const auto& [i, input] : given) symbols.learn(written[i], input);

  std::vector<GraphInput> inputs;
  std::vector<std::string> missing;
  std::size_t count = written.size();
  while (count > 0 && written[count - 1].optional &&
         (is_symbol(written[count - 1]) || !given.contains(count - 1))) {
    --count;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::string name = short_name(written[i].name, written);
    const auto input = given.contains(i) ? given.at(i) : from_text(written[i], symbols);
    if (input) {
      inputs.emplace_back(*input).name = name;
    } else {
      missing.insert(missing.end(), {"--input", name + "=" + example_for(written[i])});
    }
  }
  if (!missing.empty()) {
    core::fail<ValueError>("{}: the text does not describe every input; add, for example, {}",
                           path_, lab::shell_command(missing));
  }
  return inputs;
}

std::vector<Tensor> make_tensors(std::span<const GraphInput> inputs, bool with_values) {
  std::vector<Tensor> tensors;
  for (const GraphInput& input : inputs) {
    if (input.number) continue;
    if (!input.strides) {
      tensors.push_back(with_values ? random_tensor(input.sizes, input.dtype)
                                    : empty(input.sizes, input.dtype));
      continue;
    }
    tensors.push_back(empty_strided(input.sizes, *input.strides, input.dtype));
    if (with_values) core::plain_copy(tensors.back(), random_tensor(input.sizes, input.dtype));
  }
  return tensors;
}

std::vector<Argument> arguments_for(std::span<const GraphInput> inputs,
                                    std::span<const Tensor> tensors) {
  std::vector<Argument> arguments;
  auto tensor = tensors.begin();
  for (const GraphInput& input : inputs) {
    arguments.push_back(input.number ? Argument(*input.number) : Argument(*tensor++));
  }
  return arguments;
}

}  // namespace ridgeline::cli
