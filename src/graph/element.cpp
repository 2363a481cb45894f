#include "graph/element.h"

#include <utility>

#include "core/fail.h"
#include "core/plain.h"
#include "graph/result_layout.h"

namespace ridgeline::graph {

DType Element::dtype() const { return builder_->statement_.body[position_].dtype; }

Element Element::to(DType dtype) const {
  return dtype == this->dtype() ? *this : apply(Primitive::cast, dtype, {});
}

Element Element::constant(Scalar value) const {
  return builder_->append({Primitive::constant, dtype(), {}, core::to_bits(dtype(), value)});
}

Element Element::apply(Primitive primitive, DType dtype,
                       std::initializer_list<Element> others) const {
  Instruction instruction{primitive, dtype, {position_}};
  std::size_t next = 1;
  for (const Element& other : others) {
    const DType expected = primitive == Primitive::select ? dtype : this->dtype();
    core::ensure(other.dtype() == expected, "a primitive's inputs to have one dtype");
    instruction.inputs.at(next++) = other.position_;
  }
  return builder_->append(instruction);
}

StatementBuilder::StatementBuilder(Trace& trace, std::int32_t node, Ints sizes)
    : trace_(trace), statement_{core::to_dims(sizes), Accesses(1), {}, node} {
  statement_.body.reserve(8);
}

Element StatementBuilder::append(const Instruction& instruction) {
  statement_.body.push_back(instruction);
  return {*this, static_cast<std::int32_t>(statement_.body.size() - 1)};
}

Access StatementBuilder::access(const TensorValue& tensor) const {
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

Element StatementBuilder::draws(std::int32_t seed_slot, std::int32_t offset_slot,
                                std::uint64_t skip) {
  const Element seed = read(Number{{}, seed_slot}, DType::int64);
  const auto buffer = static_cast<std::int32_t>(trace_.buffers.size());
  trace_.buffers.push_back({Buffer::Kind::draws, offset_slot, DType::int16});
  statement_.accesses.push_back({buffer, DType::int16, true, static_cast<std::int64_t>(skip),
                                 core::dense_strides(statement_.sizes)});
  return append({Primitive::draw, DType::int16, {seed.position_}, statement_.accesses.size() - 1});
}

void StatementBuilder::write(const TensorValue& target, Element value) {
  const Element result = value.to(target.dtype);
  core::ensure(result.position_ + 1 == std::ssize(statement_.body), "the result to come last");
  if (core::numel(statement_.sizes) == 0) return;
  statement_.accesses.front() = access(target);
  trace_.buffers[target.buffer].written = true;
  trace_.buffers[target.buffer].content.reset();
  trace_.statements.push_back(std::move(statement_));
}

}  // namespace ridgeline::graph
