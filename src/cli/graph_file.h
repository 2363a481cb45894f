// A user's graph, and the inputs to call it with.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/kernel.h"
#include "runtime/inspect.h"

namespace ridgeline::cli {

/// A number, or else a tensor.
struct GraphInput {
  std::string name{};
  std::optional<Scalar> number{};
  DType dtype = DType::float32;
  std::vector<std::int64_t> sizes{};
  std::optional<std::vector<std::int64_t>> strides{};
  std::int64_t integer_end = 101;  ///< random integers stay below this
  Tensor values{};  ///< in place of random ones, while the dtype and the sizes are theirs
};

GraphInput input_like(const Tensor& values);

/// A program that `torch.export` has saved. Its weights are its last inputs.
struct ExportedGraph {
  Kernel kernel;
  std::vector<GraphInput> examples{};  ///< one for each input
  std::size_t weight_count = 0;
};
/// Takes a path, and throws an Error that names it.
using ExportedReader = std::function<ExportedGraph(const std::string&)>;

struct GraphOptions {
  /// Each is "x=float32[64,32]", "x=[64,32]", "x=float32[64,32]:[1,64]" or "lr=0.1".
  std::vector<std::string> inputs{};
  bool dynamic = false;
  ExportedReader read_exported{};  ///< only Python has one
};

/// As `--input` takes it, without the name.
std::string to_string(const GraphInput& input);

class GraphFile {
 public:
  /// Reads and compiles the file. Throws an Error that names it.
  GraphFile(const std::string& path, const GraphOptions& options);

  /// The file's name without its folder and extension.
  const std::string& name() const { return name_; }
  bool is_exported() const { return path_.ends_with(".pt2"); }
  /// The usual extension of its kind of file: ".ir", ".pt2" or ".rlg".
  std::string format() const;
  const Kernel& kernel() const { return kernel_; }
  /// The same with its weights inside it, and the sizes that it was traced with as its example.
  Kernel standalone() const;
  /// Whether the graph takes other sizes along this axis of this input.
  bool may_vary(std::size_t input, std::size_t axis) const;

  /// From the options, and from the file where they are silent. A symbolic size that neither gives
  /// is an error, unless it may be invented. Throws ValueError.
  std::vector<GraphInput> inputs(bool invent_sizes = false) const;

 private:
  Kernel read();
  /// The inputs with the sizes in the file, which `--dynamic` makes the kernel forget.
  std::vector<ir::Input> as_written() const;

  std::string path_;
  std::string name_;
  GraphOptions options_;
  std::string text_;                  ///< unless it is an exported program
  std::vector<GraphInput> examples_;  ///< of an exported program or a saved function
  std::size_t weight_count_ = 0;
  Kernel kernel_;
  std::vector<ir::Input> declared_;
};

/// One for each input that is a tensor. Floating-point values are normal, and integers are from 1
/// to 100, so that they can divide.
std::vector<Tensor> make_tensors(std::span<const GraphInput> inputs, bool with_values = true);

/// Tensors that claim to be on a GPU, which need not exist. They have no memory, so they serve only
/// to plan a call.
std::vector<Tensor> imagine_on_gpu(std::span<const GraphInput> inputs);

/// They borrow `tensors`.
std::vector<Argument> arguments_for(std::span<const GraphInput> inputs,
                                    std::span<const Tensor> tensors);

}  // namespace ridgeline::cli
