#include "cli/graph_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>

#include "core/fail.h"
#include "core/layout.h"
#include "core/parse.h"
#include "core/plain.h"
#include "core/tensor_impl.h"
#include "frontend/rlg/reader.h"
#include "frontend/torchscript/limits.h"
#include "ir/input_descriptions.h"
#include "lab/shell.h"
#include "ridgeline/factories.h"
#include "ridgeline/graph_file.h"

namespace ridgeline::cli {
namespace {

namespace kinds = ir::kinds;
using Sizes = std::vector<std::int64_t>;

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  file.peek();
  if (file.fail()) fail<RuntimeError>("{}: cannot read: {}", path, std::strerror(errno));
  // A file may have no end. The reader needs only enough of it to refuse it.
  std::string text;
  for (std::istreambuf_iterator<char> next(file), end;
       next != end && text.size() <= torchscript::max_text_bytes; ++next) {
    text += *next;
  }
  return text;
}

/// What a saved function was traced with. Empty unless the file has that for every input.
std::vector<GraphInput> saved_examples(const Kernel& kernel) {
  std::vector<GraphInput> examples;
  for (const ir::Input& input : runtime::inputs_of(kernel)) {
    if (!input.example) return {};
    GraphInput& example = examples.emplace_back();
    if (input.example->kind() != kinds::list) {
      example.number = input.example->number().value;
      continue;
    }
    example.dtype = input.type.dtype.value_or(DType::float32);
    for (const ir::Value& size : input.example->items())
      example.sizes.push_back(size.number().value.to_int());
  }
  return examples;
}

/// The kind of value to give an input: the first of these that it takes.
ir::Kinds usual_kind(const ir::Input& input) {
  for (const ir::Kinds kind :
       {kinds::tensor, kinds::number, kinds::integer, kinds::floating, kinds::boolean}) {
    if ((input.type.kinds & kind) == kind) return kind;
  }
  return kinds::none;
}

Scalar parse_number(std::string_view text, ir::Kinds kind) {
  std::optional<Scalar> number = core::parse_scalar(text);
  if (const auto real = core::parse<double>(text); real && kind == kinds::floating) number = *real;
  if (!number) fail<ValueError>("expected a number, or a tensor such as float32[64,32]");
  return *number;
}

GraphInput parse_input(std::string_view text, const ir::Input& declared) {
  const auto tensor = ir::read_tensor_description(text, declared);
  if (!tensor) return {.number = parse_number(text, usual_kind(declared))};
  GraphInput input{.dtype = tensor->dtype};
  for (const std::string& item : tensor->sizes) {
    const std::optional<std::int64_t> size = core::parse<std::int64_t>(item);
    if (!size) fail<ValueError>("the size \"{}\" is not an integer", item);
    if (*size < 0) fail<ValueError>("a size is negative");
    input.sizes.push_back(*size);
  }
  if (tensor->strides) input.strides = Ints(*tensor->strides).to_vector();
  return input;
}

/// The inputs that the flags give, by position.
std::map<std::size_t, GraphInput> parse_inputs(std::span<const std::string> flags,
                                               std::span<const ir::Input> declared) {
  std::map<std::size_t, GraphInput> given;
  for (const std::string& flag : flags) {
    core::in_context("--input " + flag, [&] {
      const auto [i, value] = ir::read_description(flag, declared);
      if (!i) fail<ValueError>("expected NAME=float32[64,32] or NAME=0.1");
      if (!given.emplace(*i, parse_input(value, declared[*i])).second)
        fail<ValueError>("{} is given twice", ir::short_name(declared, *i));
    });
  }
  return given;
}

/// The values of the symbolic sizes.
class Symbols {
 public:
  explicit Symbols(bool may_invent) : may_invent_(may_invent) {}

  void learn(const ir::Input& declared, const GraphInput& given) {
    if (declared.symbol && given.number) values_[*declared.symbol] = given.number->to_int();
    if (!declared.type.sizes || declared.type.sizes->size() != given.sizes.size()) return;
    for (std::size_t axis = 0; axis < given.sizes.size(); ++axis) {
      if ((*declared.type.sizes)[axis] != -1)
        values_[(*declared.type.sizes)[axis]] = given.sizes[axis];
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

std::optional<GraphInput> from_text(const ir::Input& declared, Symbols& symbols) {
  if (usual_kind(declared) != kinds::tensor || !declared.type.sizes) return {};
  const std::optional<Sizes> sizes = symbols.resolve(Ints(*declared.type.sizes).to_vector());
  if (!sizes) return {};
  GraphInput input{.dtype = declared.type.dtype.value_or(DType::float32), .sizes = *sizes};
  const bool has_strides =
      declared.type.strides && declared.type.strides->size() == sizes->size() &&
      std::ranges::none_of(*declared.type.strides, [](auto s) { return s < 0; });
  if (has_strides && Ints(*sizes) == Ints(*declared.type.sizes) &&
      !core::is_contiguous(*sizes, *declared.type.strides)) {
    input.strides = Ints(*declared.type.strides).to_vector();
  }
  return input;
}

std::string example_for(const ir::Input& declared) {
  if (usual_kind(declared) == kinds::boolean) return "True";
  if (usual_kind(declared) == kinds::integer) return "2";
  if (usual_kind(declared) != kinds::tensor) return "0.5";
  Sizes sizes = declared.type.sizes ? Ints(*declared.type.sizes).to_vector() : Sizes{-1, -1};
  std::ranges::replace_if(sizes, [](std::int64_t size) { return size < 0; }, 256);
  return to_string({.dtype = declared.type.dtype.value_or(DType::float32), .sizes = sizes});
}

Tensor values_for(const GraphInput& input) {
  const Tensor& own = input.values;
  if (own.defined() && own.dtype() == input.dtype && own.sizes() == Ints(input.sizes))
    return own.clone(MemoryFormat::contiguous);
  if (is_floating_point(input.dtype)) return randn(input.sizes, input.dtype);
  const std::int64_t end = input.dtype == DType::bool_ ? 2 : input.integer_end;
  return randint(input.dtype == DType::bool_ || end == 1 ? 0 : 1, end, input.sizes, input.dtype);
}

}  // namespace

GraphInput input_like(const Tensor& values) {
  return {.dtype = values.dtype(), .sizes = values.sizes().to_vector(), .values = values};
}

std::string to_string(const GraphInput& input) {
  if (input.number) return ridgeline::to_string(*input.number);
  const std::string text = fmt::format("{}[{}]", name(input.dtype), fmt::join(input.sizes, ","));
  return input.strides ? fmt::format("{}:[{}]", text, fmt::join(*input.strides, ",")) : text;
}

GraphFile::GraphFile(const std::string& path, const GraphOptions& options)
    : path_(path),
      name_(std::filesystem::path(path).stem()),
      options_(options),
      kernel_(read()),
      declared_(runtime::inputs_of(kernel_)) {}

std::string GraphFile::format() const {
  if (is_exported()) return ".pt2";
  return path_.ends_with(".rlg") || rlg::has_header(text_) ? ".rlg" : ".ir";
}

Kernel GraphFile::read() {
  if (!is_exported()) {
    text_ = read_text(path_);
    if (format() == ".ir")
      return compile(text_, {.dynamic = options_.dynamic, .source_name = path_});
    if (options_.dynamic)
      fail<ValueError>("{}: its sizes vary where it declares them as *, and not by --dynamic",
                       path_);
    // A pipe cannot be read again, and only a file with large weights has to be.
    Kernel kernel = text_.size() > torchscript::max_text_bytes
                        ? load(path_)
                        : KernelImpl::make(rlg::read(text_, path_));
    examples_ = saved_examples(kernel);
    return kernel;
  }
  if (!options_.read_exported) {
    fail<ValueError>(
        "{}: only PyTorch can read it; use the Python package's command, as in "
        "python -m ridgeline",
        path_);
  }
  if (options_.dynamic)
    fail<ValueError>("{}: its sizes vary as export's dynamic_shapes let them, and not by --dynamic",
                     path_);
  ExportedGraph graph = options_.read_exported(path_);
  examples_ = std::move(graph.examples);
  weight_count_ = graph.weight_count;
  return graph.kernel;
}

std::vector<ir::Input> GraphFile::as_written() const {
  return options_.dynamic ? runtime::inputs_of(compile(text_, {.source_name = path_})) : declared_;
}

Kernel GraphFile::standalone() const {
  ir::Graph graph = KernelImpl::of(kernel_).graph;
  const std::size_t count = graph.inputs.size() - weight_count_;
  for (std::size_t i = count; i < graph.inputs.size(); ++i)
    graph.captured.push_back({graph.inputs[i].value, examples_[i].values});
  graph.inputs.resize(count);
  const std::vector<ir::Input> written = as_written();
  for (std::size_t i = 0; i < count && options_.dynamic; ++i) {
    const std::optional<Dims>& sizes = written[i].type.sizes;
    if (sizes && std::ranges::all_of(*sizes, [](std::int64_t size) { return size >= 0; }))
      graph.inputs[i].example = ir::make_list(Ints(*sizes));
  }
  return KernelImpl::make(std::move(graph));
}

bool GraphFile::may_vary(std::size_t input, std::size_t axis) const {
  const auto& sizes = declared_[input].type.sizes;
  return !sizes || axis >= sizes->size() || (*sizes)[axis] < 0;
}

std::vector<GraphInput> GraphFile::inputs(bool invent_sizes) const {
  const std::vector<ir::Input> written = as_written();
  const auto given = parse_inputs(options_.inputs, written);
  Symbols symbols(invent_sizes);
  for (std::size_t i = 0; i < examples_.size(); ++i) symbols.learn(written[i], examples_[i]);
  for (const auto& [i, input] : given) symbols.learn(written[i], input);

  std::vector<GraphInput> inputs;
  std::vector<std::string> missing;
  std::size_t count = written.size();
  // Calls leave out a trailing run of symbolic sizes.
  while (count > 0 && written[count - 1].symbol) --count;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string name = ir::short_name(written, i);
    auto input = given.contains(i) ? given.at(i) : from_text(written[i], symbols);
    if (!examples_.empty()) {
      input = input.value_or(examples_[i]);
      input->values = examples_[i].values;
    }
    if (input) {
      inputs.emplace_back(*input).name = name;
    } else {
      missing.insert(missing.end(), {"--input", name + "=" + example_for(written[i])});
    }
  }
  if (!missing.empty()) {
    fail<ValueError>("{}: the text does not describe every input; add, for example, {}", path_,
                     lab::shell_command(missing));
  }
  return inputs;
}

std::vector<Tensor> make_tensors(std::span<const GraphInput> inputs, bool with_values) {
  std::vector<Tensor> tensors;
  for (const GraphInput& input : inputs) {
    if (input.number) continue;
    if (!input.strides) {
      tensors.push_back(with_values ? values_for(input) : empty(input.sizes, input.dtype));
      continue;
    }
    tensors.push_back(empty_strided(input.sizes, *input.strides, input.dtype));
    if (with_values) core::plain_copy(tensors.back(), values_for(input));
  }
  return tensors;
}

std::vector<Tensor> imagine_on_gpu(std::span<const GraphInput> inputs) {
  // Each takes the address of its twin on the CPU, so that none seems to overlap another.
  std::vector<Tensor> tensors = make_tensors(inputs, /*with_values=*/false);
  for (Tensor& tensor : tensors) {
    const core::Signature signature{tensor.dtype(), {DeviceType::cuda, 0}};
    tensor = core::Blueprint(signature, detail::TensorImpl::checked(tensor).layout(), 0)
                 .wrap(tensor.data(), [twin = tensor] {});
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
