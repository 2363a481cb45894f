// What an operator's `lower` function works with: its arguments, and the program that it adds to.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "ops/element.h"
#include "ops/table.h"

namespace ridgeline::ops {

/// What lowering carries from one node to the next.
struct Context {
  ir::Program program;
  /// The node being lowered. There is none while the outputs are gathered.
  std::optional<std::int32_t> node{};
  /// What floats become when no tensor decides. `prim::SetDefaultDType` changes it.
  DType default_float = DType::float32;
};

class Call {
 public:
  /// Fills in defaults, and checks each argument's kind. Throws TypeError.
  /// An operator that another one invokes is given that one's device.
  Call(Context& context, const Operator& op, std::vector<Value> arguments,
       std::optional<Device> device = {});

  const Operator& op() const { return op_; }
  std::span<const Value> arguments() const { return arguments_; }
  /// Those of the first parameters that take tensors.
  std::span<const Value> operands() const { return arguments().first(op_.operand_count()); }

  // Arguments are read by their parameters' names.

  const Value& operator[](std::string_view name) const { return arguments_[position_of(name)]; }
  /// Whether this overload has the parameter, and it is not None.
  bool has(std::string_view name) const {
    return op_.position_of(name) < op_.parameters.size() && !(*this)[name].is_none();
  }
  Value value_or(std::string_view name, Number if_none) const {
    return has(name) ? (*this)[name] : if_none;
  }
  const TensorValue& tensor(std::string_view name) const { return (*this)[name].tensor(); }
  Number number(std::string_view name) const { return (*this)[name].number(); }
  const std::string& text(std::string_view name) const {
    return std::get<std::string>((*this)[name]);
  }
  void swap_arguments(std::string_view a, std::string_view b) {
    std::swap(arguments_[position_of(a)], arguments_[position_of(b)]);
  }

  // These read a number's value, so the plan will serve only calls that have the same. Those with
  // an answer for None also give it if the overload lacks the parameter.
  std::int64_t integer(std::string_view name);
  std::optional<std::int64_t> optional_integer(std::string_view name);
  bool flag(std::string_view name, bool if_none = false) {
    return has(name) ? integer(name) != 0 : if_none;
  }
  /// A list, or one integer as a list.
  Dims ints(std::string_view name);
  /// One of `choices`, by its position there.
  std::size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  DType dtype(std::string_view name, DType if_none);
  MemoryFormat memory_format(std::string_view name, MemoryFormat if_none);

  /// The result of `operation` for a number argument. The plan will serve calls in which it is the
  /// same.
  Scalar classify(Operation operation, std::string_view name) {
    return numbers().pin(numbers().apply(operation, number(name)));
  }
  /// The same for a comparison of the argument with `other`.
  bool holds(std::string_view name, Operation comparison, Scalar other) {
    return numbers().holds(comparison, number(name), {other});
  }

  DType default_float() const { return context_.default_float; }
  void set_default_float(DType dtype) { context_.default_float = dtype; }
  /// The dtype that a plain number becomes when nothing else decides.
  DType default_dtype(Scalar::Kind kind) const;

  /// Where `allocate` puts results.
  Device device() const { return device_; }
  Device device_of(const TensorValue& tensor) const {
    return program_.buffers[tensor.buffer].device;
  }
  /// Changes that to the device which an argument names, or its tensor is on, if it is given.
  void place_like(std::string_view name);

  ir::Program& program() { return program_; }
  NumberProgram& numbers() { return program_.numbers; }

  /// Lowers another operator, as a part of this one.
  Value invoke(std::string_view name, std::vector<Value> arguments);

  /// A new, unwritten result with a dense layout.
  TensorValue allocate(Layout layout, DType dtype);
  StatementBuilder loop(Ints sizes) { return {program_, context_.node, sizes}; }

  /// A new result that holds `source`, a number or a tensor that broadcasts to `layout`.
  TensorValue copy(const Value& source, Layout layout, DType dtype);

  TensorValue clone(const TensorValue& tensor);
  /// The caller's tensors may turn out to overlap.
  bool may_share_memory(const TensorValue& a, const TensorValue& b) const {
    return a.buffer == b.buffer ||
           (program_.buffers[a.buffer].is_external() && program_.buffers[b.buffer].is_external());
  }
  /// A 0-dim tensor of `dtype`, which must hold `number` exactly, and remembers that it does.
  TensorValue number_to_tensor(Number number, DType dtype);

  /// Writes `source` to an existing tensor as if it were read first. Checks that this is allowed.
  TensorValue assign(const TensorValue& target, const Value& source);

 private:
  std::size_t position_of(std::string_view name) const;
  void add_copy(const TensorValue& target, const Value& source);

  Context& context_;
  ir::Program& program_ = context_.program;
  const Operator& op_;
  std::vector<Value> arguments_;
  Device device_;
};

/// The number itself, or the one that a tensor is known to hold.
std::optional<Number> known_number(const ir::Program& program, const Value& value);

}  // namespace ridgeline::ops
