// What a Case holds.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ridgeline/lab/benchmark.h"
#include "ridgeline/lab/roofline.h"

namespace ridgeline::lab {

enum class Role : std::uint8_t { input, output, updated };

struct OperandUse {
  std::string name;
  Role role = Role::input;
};

struct Implementation {
  std::string name;
  detail::Bind bind;
  /// Binding runs the user's code, which may copy the inputs, as into another library's arrays.
  bool is_prepared = false;
};

struct detail::CaseContents {
  std::string op;
  Config config;

  std::vector<Tensor> operands{};
  std::vector<OperandUse> uses{};  ///< of each operand
  std::vector<Implementation> implementations{};
  Once reference{};
  std::optional<Tolerance> tolerance{};
  /// The types that the reference has returned and that cannot be compared, if there are any.
  std::function<std::string()> unread_types = [] { return std::string(); };
  std::function<void(Tensors, Tensors)> checker{};
  std::function<void(Tensors)> fresh_values{};
  std::function<void(Tensors)> before_each_call{};
  std::int64_t flops = 0;
  std::optional<Traffic> traffic{};
  std::optional<std::string> skipped{};
  std::optional<std::string> failure{};  ///< of its declaration

  Device device() const { return operands.empty() ? Device{} : operands.front().device(); }

  /// Whether anything says what the results must be.
  bool is_checked() const { return reference || checker; }

  // Each of these chooses from a copy of the operands.

  std::vector<Tensor> read(Tensors copy) const;
  std::vector<Tensor> written(Tensors copy) const;
  /// The outputs that share no memory with what is read, and so may be poisoned.
  std::vector<Tensor> separate_outputs(Tensors copy) const;

  static CaseContents& of(const Case& declared) { return *declared.contents_; }
};

using detail::CaseContents;

/// Calls the benchmark's function, with the same random numbers each time. A case whose device is
/// not available is skipped instead.
void declare(const Benchmark& benchmark, Case& into);

const std::string& suite_of(const Benchmark& benchmark);

}  // namespace ridgeline::lab
