#include "ops/call.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/promotion.h"
#include "core/tensor_impl.h"
#include "ops/placement.h"
#include "ops/resolver.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {

Call::Call(Context& context, const Operator& op, std::vector<Value> arguments,
           std::optional<Device> device)
    : context_(context), op_(op), arguments_(std::move(arguments)) {
  ensure(op.takes(arguments_.size()), "a node to have its operator's arguments");
  for (std::size_t i = 0; i < op.parameters.size(); ++i) {
    const ir::Parameter& parameter = op.parameters[i];
    if (i == arguments_.size()) arguments_.push_back(*parameter.default_value);
    if ((arguments_[i].kind() & parameter.accepts) != 0) continue;
    // The tracer passes sizes around as 0-dim tensors.
    const std::optional<Number> number = known_number(program_, arguments_[i]);
    if (!number || (Value(*number).kind() & parameter.accepts) == 0) {
      fail<TypeError>("{} must be {}, but is {}", parameter.name, describe(parameter.accepts),
                      describe(arguments_[i].kind()));
    }
    arguments_[i] = *number;
  }
  const std::size_t deciding = op.has(spans_devices) ? 1 : arguments_.size();
  device_ = device ? *device : common_device(program_, std::span(arguments_).first(deciding));
}

std::size_t Call::position_of(std::string_view name) const {
  const std::size_t position = op_.position_of(name);
  if (position == op_.parameters.size())
    fail<RuntimeError>("internal error, please report it: no parameter is named {}", name);
  return position;
}

std::int64_t Call::integer(std::string_view name) { return numbers().pin(number(name)).to_int(); }

std::optional<std::int64_t> Call::optional_integer(std::string_view name) {
  return !has(name) ? std::nullopt : std::optional(integer(name));
}

Dims Call::ints(std::string_view name) {
  if ((*this)[name].kind() == kinds::integer) return {integer(name)};
  Dims result;
  for (const Value& item : (*this)[name].items()) {
    // The tracer passes sizes around as 0-dim tensors.
    const std::optional<Number> number = known_number(program_, item);
    if (!number || number->value.kind() != Scalar::Kind::integer) {
      fail<TypeError>("{} must hold ints, but holds {}", name, describe(item.kind()));
    }
    result.push_back(numbers().pin(*number).to_int());
  }
  return result;
}

std::size_t Call::choice(std::string_view name,
                         std::initializer_list<std::string_view> choices) const {
  const auto* const found = std::ranges::find(choices, text(name));
  if (found == choices.end()) {
    fail<ValueError>("{} is '{:.40}', but must be '{}'", name, text(name),
                     fmt::join(choices.begin(), choices.end(), "' or '"));
  }
  return found - choices.begin();
}

void Call::place_like(std::string_view name) {
  if (!has(name)) return;
  const Value& argument = (*this)[name];
  device_ = argument.is_tensor() ? device_of(argument.tensor()) : std::get<Device>(argument);
  // A call can be explained for a device that is absent, if its arguments claim to be there.
  if (std::ranges::count(program().buffers, device_, &ir::Buffer::device) == 0)
    core::check_available(device_);
}

DType Call::dtype(std::string_view name, DType if_none) {
  if (!has(name)) return if_none;
  if (const auto* const dtype = std::get_if<DType>(&(*this)[name])) return *dtype;
  const std::int64_t code = integer(name);
  for (const DType dtype : all_dtypes) {
    if (code == detail::facts(dtype).torch_code) return dtype;
  }
  fail<TypeError>("PyTorch's dtype number {} is not supported", code);
}

MemoryFormat Call::memory_format(std::string_view name, MemoryFormat if_none) {
  if (!has(name)) return if_none;
  if (const auto* const format = std::get_if<MemoryFormat>(&(*this)[name])) return *format;
  const std::int64_t code = integer(name);  // PyTorch numbers them as we do.
  if (code < 0 || code >= std::ssize(core::memory_format_names))
    fail<ValueError>("{} is no memory format", code);
  return static_cast<MemoryFormat>(code);
}

DType Call::default_dtype(Scalar::Kind kind) const {
  return kind == Scalar::Kind::floating ? default_float() : core::default_dtype(kind);
}

Value Call::invoke(std::string_view name, std::vector<Value> arguments) {
  std::vector<Given> given;
  given.reserve(arguments.size());
  for (const Value& argument : arguments) given.push_back({argument.kind()});
  Call inner(context_, operator_of(overloads_of(name).resolve(given).overload()),
             std::move(arguments), device_);
  return inner.op().lower(inner);
}

TensorValue Call::allocate(Layout layout, DType dtype) {
  program_.buffers.push_back({ir::Allocated{}, dtype, layout, device_});
  return {static_cast<std::int32_t>(program_.buffers.size() - 1), dtype, std::move(layout)};
}

void Call::add_copy(const TensorValue& target, const Value& source) {
  StatementBuilder statement = loop(target.layout.sizes);
  statement.write(target, statement.read(source, target.dtype));
}

TensorValue Call::copy(const Value& source, Layout layout, DType dtype) {
  TensorValue result = allocate(std::move(layout), dtype);
  add_copy(result, source);
  return result;
}

TensorValue Call::clone(const TensorValue& tensor) {
  return copy(tensor, layout_like(tensor.layout, MemoryFormat::preserve), tensor.dtype);
}

TensorValue Call::assign(const TensorValue& target, const Value& source) {
  const Layout& layout = target.layout;
  if (program_.buffers[target.buffer].read_only) fail<RuntimeError>("the output is read-only");
  if (core::overlaps_itself(layout.sizes, layout.strides)) {
    fail<RuntimeError>("the output, of shape {} and strides {}, overlaps itself; clone it first",
                       to_string(layout.sizes), to_string(layout.strides));
  }
  if (source.is_tensor()) {
    const TensorValue& from = source.tensor();
    if (broadcast_sizes(layout.sizes, from.layout.sizes) != layout.sizes) {
      fail<ValueError>("a result of shape {} does not fit an output of shape {}",
                       to_string(from.layout.sizes), to_string(layout.sizes));
    }
    // Fusion removes this copy again wherever the two turn out not to overlap.
    if (may_share_memory(from, target)) {
      add_copy(target, clone(from));
      return target;
    }
  }
  add_copy(target, source);
  return target;
}

TensorValue Call::number_to_tensor(Number number, DType dtype) {
  TensorValue result = copy(number, {}, dtype);
  program_.buffers[result.buffer].content = number;
  return result;
}

std::optional<Number> known_number(const ir::Program& program, const Value& value) {
  if (value.is_tensor()) {
    const TensorValue& tensor = value.tensor();
    const ir::Buffer& buffer = program.buffers[tensor.buffer];
    return tensor.layout.rank() == 0 && tensor.dtype == buffer.dtype ? buffer.content
                                                                     : std::nullopt;
  }
  return (value.kind() & kinds::number) != 0 ? std::optional(value.number()) : std::nullopt;
}

}  // namespace ridgeline::ops
