#include "ops/element.h"

#include <utility>

#include "core/fail.h"
#include "core/plain.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {

DType Element::dtype() const { return builder_->statement_.body[position_].dtype; }

Element Element::to(DType dtype) const {
  return dtype == this->dtype() ? *this : builder_->append({Primitive::cast, dtype, {position_}});
}

Element Element::constant(Scalar value) const {
  return builder_->append({Primitive::constant, dtype(), {}, core::to_bits(dtype(), value)});
}

Element Element::nonzero() const {
  ir::Trace& trace = builder_->trace_;
  const std::int32_t slot = trace.numbers.slot_of(Number{0});
  trace.checks.push_back({slot, builder_->statement_.node});
  return builder_->append(
      {Primitive::nonzero, dtype(), {position_}, static_cast<std::uint64_t>(slot)});
}

Element Element::apply(Primitive primitive, std::initializer_list<Element> others) const {
  const DType operands = primitive == Primitive::select ? others.begin()->dtype() : dtype();
  const bool compares = primitive >= Primitive::less && primitive <= Primitive::equal;
  ir::Instruction instruction{primitive, compares ? DType::bool_ : operands, {position_}};
  std::size_t next = 1;
  for (const Element& other : others) {
    core::ensure(other.dtype() == operands, "a primitive's inputs to have one dtype");
    instruction.inputs.at(next++) = other.position_;
  }
  return builder_->append(instruction);
}

StatementBuilder::StatementBuilder(ir::Trace& trace, std::int32_t node, Ints sizes)
    : trace_(trace), statement_{core::to_dims(sizes), ir::Accesses(1), {}, node} {
  statement_.body.reserve(8);
}

Element StatementBuilder::append(const ir::Instruction& instruction) {
  statement_.body.push_back(instruction);
  return {*this, static_cast<std::int32_t>(statement_.body.size() - 1)};
}

ir::Access StatementBuilder::access(const TensorValue& tensor) const {
  return {tensor.buffer, tensor.dtype, false, tensor.layout.offset * itemsize(tensor.dtype),
          broadcast_strides(tensor.layout, statement_.sizes)};
}

Element StatementBuilder::read(const Value& operand, DType dtype) {
  if (!operand.is_tensor()) {
    const auto slot = static_cast<std::uint64_t>(trace_.numbers.slot_of(operand.number()));
    return append({Primitive::number, dtype, {}, slot});
  }
  statement_.accesses.push_back(access(operand.tensor()));
  return append({Primitive::load, operand.tensor().dtype, {}, statement_.accesses.size() - 1})
      .to(dtype);
}

std::size_t StatementBuilder::add_counter(DType dtype, std::int32_t start_slot, std::uint64_t skip,
                                          Ints strides) {
  const auto buffer = static_cast<std::int32_t>(trace_.buffers.size());
  trace_.buffers.push_back({ir::Buffer::Kind::counter, start_slot, dtype});
  statement_.accesses.push_back(
      {buffer, dtype, true, static_cast<std::int64_t>(skip), core::to_dims(strides)});
  return statement_.accesses.size() - 1;
}

Element StatementBuilder::draws(std::int32_t seed_slot, std::int32_t offset_slot,
                                std::uint64_t skip) {
  const Element seed = read(Number{{}, seed_slot}, DType::int64);
  return append(
      {Primitive::draw,
       DType::int16,
       {seed.position_},
       add_counter(DType::int16, offset_slot, skip, core::dense_strides(statement_.sizes))});
}

Element StatementBuilder::position(Ints strides) {
  const std::int32_t zero = trace_.numbers.slot_of(Number{0});
  return append(
      {Primitive::position, DType::int64, {}, add_counter(DType::int64, zero, 0, strides)});
}

void StatementBuilder::write(const TensorValue& target, Element value) {
  finish(target, value.to(target.dtype));
}

void StatementBuilder::reduce(const TensorValue& target, Element value, ir::Reduction reduction) {
  statement_.reduction = reduction;
  finish(target, value);
}

void StatementBuilder::finish(const TensorValue& target, Element result) {
  // What comes after the result cannot have gone into it.
  statement_.body.resize(result.position_ + 1, statement_.body.front());
  if (core::numel(statement_.sizes) == 0) return;
  statement_.accesses.front() = access(target);
  trace_.buffers[target.buffer].written = true;
  trace_.buffers[target.buffer].content.reset();
  trace_.statements.push_back(std::move(statement_));
}

}  // namespace ridgeline::ops
