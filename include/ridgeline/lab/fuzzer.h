// Random shapes, layouts and values, equal to those of torch.utils.benchmark.Fuzzer for the same
// seed. The cases of a seed never change. See docs/fuzzer.md.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline::lab {

using ParameterValue = std::variant<std::int64_t, double, std::string>;

/// Stands for whatever value another parameter has in the same case.
struct ParameterAlias {
  std::string alias_to;
};

struct Choice {
  std::variant<std::int64_t, double, std::string, ParameterAlias> value;
  double probability = 0;
};

/// Over the integers from `low` to `high`, both included, or over the reals if either is a double.
struct Uniform {
  Scalar low;
  Scalar high;
};

/// Integers from `low` to `high` whose logarithm is uniform.
struct LogUniform {
  Scalar low;
  Scalar high;
};

/// The probabilities must add up to 1.
using Weighted = std::vector<Choice>;

struct FuzzedParameter {
  std::string name;
  std::variant<Uniform, LogUniform, Weighted> distribution;
  /// Drawn once for each case and kept through rejections, so that they do not skew it.
  bool strict = false;
};

/// The parameters of one case, in the order declared, with aliases resolved.
struct ParameterValues {
  std::vector<std::pair<std::string, ParameterValue>> items{};

  /// Throws ValueError for an unknown name.
  const ParameterValue& at(std::string_view name) const;
  /// The same, and TypeError if the value is not an integer.
  std::int64_t integer(std::string_view name) const;
};

/// A number, or the name of the parameter that gives it.
using Extent = std::variant<std::int64_t, std::string>;

struct FuzzedTensor {
  std::string name;
  std::vector<Extent> size{};
  /// A step of n takes every nth element of an allocation n times as long. Missing steps are 1.
  std::vector<Extent> steps{};
  /// Otherwise the dimensions lie in memory in a random other order.
  double probability_contiguous = 0.5;
  std::optional<std::int64_t> min_elements{};
  std::optional<std::int64_t> max_elements{};
  std::optional<std::int64_t> max_allocation_bytes{};
  /// The parameter that gives the rank. Sizes and steps are cut to it, or padded with ones.
  std::optional<std::string> dim_parameter{};
  DType dtype = DType::float32;
};

/// What was drawn for one tensor.
struct FuzzedLayout {
  std::string name{};
  DType dtype = DType::float32;
  std::vector<std::int64_t> sizes{};
  std::vector<std::int64_t> steps{};
  std::vector<std::int64_t> order{};  ///< the dimensions, from outermost in memory to innermost

  std::int64_t numel() const;
  /// Each size times its step.
  std::vector<std::int64_t> allocation_sizes() const;
  std::vector<std::int64_t> strides() const;
  bool is_contiguous() const;

  /// A new tensor with this layout and dtype, from values that have the `allocation_sizes`.
  Tensor arrange(const Tensor& values) const;
};

namespace detail {
class ValueStream;
}

/// One case. It is small, and makes no tensor until asked.
class FuzzedCase {
 public:
  std::int64_t index = 0;
  std::int64_t attempts = 0;  ///< sets of parameters drawn for it, the accepted one included
  ParameterValues parameters{};

  /// In the order declared.
  const std::vector<FuzzedLayout>& layouts() const { return layouts_; }
  const FuzzedLayout& layout(std::string_view name) const;
  /// A new tensor, with the same values on every call: floats in [0, 1), integers from 1 to 126, or
  /// random bools.
  Tensor tensor(std::string_view name) const;

 private:
  friend class Fuzzer;
  std::vector<FuzzedLayout> layouts_;
  std::vector<std::uint64_t> value_offsets_;
  std::shared_ptr<detail::ValueStream> values_;
};

/// Only one thread at a time may use a Fuzzer. Its cases are free of that rule, and may outlive it.
class Fuzzer {
 public:
  /// Returns false to reject a set of parameters.
  using Constraint = std::function<bool(const ParameterValues&)>;

  /// Throws ValueError for a declaration that cannot work.
  Fuzzer(std::vector<FuzzedParameter> parameters, std::vector<FuzzedTensor> tensors,
         std::vector<Constraint> constraints = {}, std::uint32_t seed = 0);
  Fuzzer(Fuzzer&& other) noexcept;
  Fuzzer& operator=(Fuzzer&& other) noexcept;
  ~Fuzzer();

  /// The case with this index, from 0. Rising indices cost least. Throws ValueError if 1,000 sets
  /// of parameters in a row are rejected.
  FuzzedCase at(std::int64_t index);
  /// The first `count` cases.
  std::vector<FuzzedCase> take(std::int64_t count);

  /// The share of all the sets of parameters drawn so far that was rejected.
  double rejection_rate() const;
  std::uint32_t seed() const;
  /// What PyTorch's Fuzzer passes to `torch.manual_seed`, for callers who draw their own values.
  std::uint64_t value_seed() const;

 private:
  struct State;
  FuzzedCase next();
  std::unique_ptr<State> state_;
};

}  // namespace ridgeline::lab
