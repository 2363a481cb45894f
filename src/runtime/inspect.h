// What our own tools and tests need of a Kernel beyond the public interface.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/kernel.h"

namespace ridgeline::runtime {

/// What a graph's text declares about one input.
struct InputDescription {
  enum class Kind : std::uint8_t { tensor, integer, floating, boolean, number, other };

  std::string name;  ///< as written, without the %
  Kind kind = Kind::tensor;
  std::optional<DType> dtype;
  /// Absent if the rank is unknown. -1 is any size; below that, equal numbers mean equal sizes.
  std::optional<std::vector<std::int64_t>> sizes;
  std::optional<std::vector<std::int64_t>> strides;
  bool optional = false;  ///< a trailing %SS_n, which calls may leave out
};

std::vector<InputDescription> describe_inputs(const Kernel& kernel);

/// The positions of the arguments that this call would write to.
std::vector<std::size_t> written_arguments(const Kernel& kernel,
                                           std::span<const Argument> arguments);

/// The same graph, run as eager calls would run it: its own loops and its own output for each
/// operator.
Kernel unfused(const Kernel& kernel);

/// Runs the graph in the scalar reference interpreter, at some tens of nanoseconds an operation.
std::vector<Tensor> run_reference(const Kernel& kernel, std::span<const Argument> arguments,
                                  Generator& generator = default_generator());

/// The kernel behind an eager call such as "add_". It takes the parameters in order, and those with
/// defaults may be left out. If the name has several overloads, `example` chooses one.
Kernel operator_kernel(std::string_view name, std::span<const Argument> example = {});

struct OperatorDescription {
  std::string name;
  std::string signature;  ///< "add(input, other, *, alpha=1)"
  std::string summary;
  int tensor_operands = 0;  ///< how many leading parameters take tensors
  bool pointwise = false;   ///< those operands broadcast, and no other argument is required
  bool writes_first_operand = false;
  bool has_in_place_form = false;
};

/// The overloads that users can call.
std::vector<OperatorDescription> describe_operators();

}  // namespace ridgeline::runtime
