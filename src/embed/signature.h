// What a prepared call takes: each input's dtype and layout, and the sizes and numbers that vary.
#pragma once

#include "ir/graph.h"

namespace ridgeline::embed {

/// A size that changes from call to call.
struct Size {
  std::string name{};  ///< empty while it is not known which unnamed sizes are equal
  std::int64_t least = 0;
  std::int64_t most = INT64_MAX;
  std::int64_t traced = -1;  ///< in the graph's example, if that is known

  /// Whether it has no range, and so must count independent rows.
  bool is_open() const { return most == INT64_MAX; }
};

/// A value for an open size that is a multiple of whatever a kernel is likely to want.
inline constexpr std::int64_t round_size = std::int64_t{4096} * 3 * 5 * 7;

struct Dimension {
  std::int64_t fixed = 0;
  std::optional<std::size_t> varying{};  ///< its position in `Signature::sizes`
  bool operator==(const Dimension&) const = default;
};

struct TensorInput {
  DType dtype;
  std::vector<Dimension> dimensions{};
  std::optional<Dims> strides{};  ///< in place of row-major ones
};

/// A number that each call gives.
struct NumberInput {
  Scalar::Kind kind;
  bool is_implied = false;  ///< it has no description
};

struct Input {
  std::string name;
  /// A Scalar is the same in all calls, and so is the monostate, which stands for None.
  std::variant<std::monostate, TensorInput, NumberInput, Scalar> value;
};

struct Signature {
  std::vector<Input> inputs{};  ///< the graph's, less any at the end that calls leave out
  std::vector<Size> sizes{};

  /// How many of the inputs before `end` are of that kind.
  template <class Kind>
  std::int64_t count(std::size_t end = SIZE_MAX) const {
    return std::ranges::count_if(
        std::span(inputs).first(std::min(end, inputs.size())),
        [](const Input& it) { return std::holds_alternative<Kind>(it.value); });
  }

  /// "float32[rows, 4096]".
  std::string describe(const TensorInput& tensor) const;
  /// "rows=3, n=7".
  std::string describe(Ints values) const;
};

/// Reads descriptions as docs/cpp.md has them. An input without one follows from what the graph
/// declares. Each unnamed size is one of its own so far. Throws ValueError.
Signature read_signature(const ir::Graph& graph, std::span<const std::string> descriptions);

/// Keeps only the sizes that are first of their kind, and names those. `same_as` has, for each
/// size, the first one that is always equal to it.
void merge_sizes(Signature& signature, std::span<const std::size_t> same_as);

}  // namespace ridgeline::embed
