// What a row's `lower` function works with: its arguments, and the trace that it adds to.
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
  /// A step of another operator is given that one's device.
  Call(Context& context, const Operator& op, std::vector<Value> arguments,
       std::optional<Device> device = {});

  const Operator& op() const { return op_; }
  std::span<const Value> arguments() const { return arguments_; }
  const Value& operator[](std::size_t position) const { return arguments_[position]; }
  const TensorValue& tensor(std::size_t position) const { return arguments_[position].tensor(); }
  Number number(std::size_t position) const { return arguments_[position].number(); }
  void swap_arguments(std::size_t a, std::size_t b) { std::swap(arguments_[a], arguments_[b]); }

  // These read a number's value, so the plan will serve only calls that have the same.
  std::int64_t integer(std::size_t position);
  std::optional<std::int64_t> optional_integer(std::size_t position);
  bool flag(std::size_t position) { return integer(position) != 0; }
  /// A list, or one integer as a list.
  Dims ints(std::size_t position);
  /// One of `choices`, by its position there.
  std::size_t choice(std::size_t position, std::initializer_list<std::string_view> choices) const;
  DType dtype(std::size_t position, DType if_none);
  MemoryFormat memory_format(std::size_t position, MemoryFormat if_none);

  /// The value of `function` for a number argument. The plan will serve calls in which it is the
  /// same.
  Scalar classify(NumberFunction function, std::size_t position) {
    return numbers().pin(numbers().apply(function, number(position)));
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
  /// Changes that to the device which an argument names, or its tensor is on, unless it is None.
  void place_like(std::size_t position);

  ir::Program& program() { return program_; }
  NumberProgram& numbers() { return program_.numbers; }

  /// One step of a composite operator: the first row of that name.
  Value invoke(std::string_view name, std::vector<Value> arguments);

  /// A new, unwritten result with a dense layout.
  TensorValue allocate(Layout layout, DType dtype);
  StatementBuilder loop(Ints sizes) { return {program_, context_.node, sizes}; }

  /// A new result that holds `source`, a number or a tensor that broadcasts to `layout`.
  TensorValue copy(const Value& source, Layout layout, DType dtype);

  /// A 0-dim tensor of `dtype`, which must hold `number` exactly, and remembers that it does.
  TensorValue number_to_tensor(Number number, DType dtype);

  /// Writes `source` to an existing tensor as if it were read first. Checks that this is allowed.
  TensorValue assign(const TensorValue& target, const Value& source);

 private:
  void add_copy(const TensorValue& target, const Value& source);

  Context& context_;
  ir::Program& program_ = context_.program;
  const Operator& op_;
  std::vector<Value> arguments_;
  Device device_;
};

/// The number that PyTorch gives to a dtype.
std::int64_t dtype_code(DType dtype);

/// The number itself, or the one that a tensor is known to hold.
std::optional<Number> known_number(const ir::Program& program, const Value& value);

}  // namespace ridgeline::ops
