// Fused graphs: from TorchScript IR text, or from a C++ function.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "ridgeline/argument.h"
#include "ridgeline/generator.h"

namespace ridgeline {

namespace detail {
struct KernelImpl;
}

struct ExplainOptions {
  /// Also show the machine code of each loop.
  bool assembly = false;
  /// Also show each stage from the graph down to LLVM IR, and why loops were not fused.
  bool ir = false;
};

/// A graph of operators that runs fused, with the same bits as running them one by one. Copies
/// share their code, and any number of threads may call one at once.
class Kernel {
 public:
  /// Calls a graph that has one output. Arguments are tensors and numbers.
  template <class... Arguments>
  Tensor operator()(const Arguments&... arguments) const {
    const std::array<Argument, sizeof...(Arguments)> list{Argument(arguments)...};
    return run_single(list);
  }

  /// Calls any graph. Its dropouts draw from `generator` in program order.
  std::vector<Tensor> run(std::span<const Argument> arguments,
                          Generator& generator = default_generator()) const;
  std::vector<Tensor> run(std::initializer_list<Argument> arguments,
                          Generator& generator = default_generator()) const {
    return run(std::span(arguments.begin(), arguments.size()), generator);
  }

  /// The fusion groups and loop plans that these arguments get, for people to read. Runs nothing.
  std::string explain(std::span<const Argument> arguments, ExplainOptions options = {}) const;
  std::string explain(std::initializer_list<Argument> arguments,
                      ExplainOptions options = {}) const {
    return explain(std::span(arguments.begin(), arguments.size()), options);
  }

 private:
  friend struct detail::KernelImpl;
  explicit Kernel(std::shared_ptr<const detail::KernelImpl> impl) : impl_(std::move(impl)) {}
  Tensor run_single(std::span<const Argument> arguments) const;

  std::shared_ptr<const detail::KernelImpl> impl_;
};

struct CompileOptions {
  /// Lets the inputs' declared sizes vary, but for those that the graph also holds as literals.
  bool dynamic = false;
  /// The file name that errors give.
  std::string source_name = "<text>";
};

/// Reads TorchScript IR as PyTorch prints it. Errors give the file, line and column.
Kernel compile(std::string_view text, const CompileOptions& options = {});

namespace detail {

using TracedFunction = std::function<std::vector<Tensor>(std::span<const Tensor>)>;
Kernel trace(std::size_t input_count, const TracedFunction& function);

template <std::size_t>
using TensorParameter = Tensor&;

inline constexpr std::size_t max_deduced_arity = 32;

/// The fewest tensors that `Function` can be called with.
template <class Function, std::size_t... Index>
constexpr std::size_t arity(std::index_sequence<Index...> /*tried*/) {
  if constexpr (std::is_invocable_v<Function&, TensorParameter<Index>...>) {
    return sizeof...(Index);
  } else {
    static_assert(sizeof...(Index) < max_deduced_arity, "fuse needs a function of tensors");
    return arity<Function>(std::make_index_sequence<sizeof...(Index) + 1>());
  }
}

}  // namespace detail

/// Calls `function` once, on placeholders, and makes a kernel of the operators that it applies.
/// Its parameters are `Tensor` or `auto`, and each may later be given a tensor or a number. It
/// returns nothing, a Tensor, or a tuple, array or vector of them. Tensors that it captures are
/// kept, and read afresh on each call. Placeholders have no sizes, dtype or data to branch on.
template <class Function>
Kernel fuse(Function function) {
  constexpr std::size_t count = detail::arity<Function>(std::index_sequence<>());
  return detail::trace(count, [&](std::span<const Tensor> inputs) -> std::vector<Tensor> {
    std::array<Tensor, count> parameters;
    std::copy(inputs.begin(), inputs.end(), parameters.begin());
    using Result = std::remove_cvref_t<decltype(std::apply(function, parameters))>;
    if constexpr (std::is_void_v<Result>) {
      std::apply(function, parameters);
      return {};
    } else if constexpr (std::is_same_v<Result, Tensor> ||
                         std::is_same_v<Result, std::vector<Tensor>>) {
      return {std::apply(function, parameters)};
    } else {
      return std::apply([](const auto&... outputs) { return std::vector<Tensor>{outputs...}; },
                        std::apply(function, parameters));
    }
  });
}

}  // namespace ridgeline
