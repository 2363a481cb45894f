#include "ops/element.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/plain.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {

namespace inst = ir::inst;

DType Element::dtype() const { return builder_->statement_.body[position_].dtype; }

Element Element::to(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  return builder_->append({inst::Apply{Primitive::cast}, dtype, {position_}});
}

Element Element::constant(Scalar value) const {
  return builder_->append({inst::Constant{core::to_bits(dtype(), value)}, dtype()});
}

Element Element::nonzero() const {
  const ir::Check check{core::Fault::zero_divisor, builder_->statement_.nodes.at(0)};
  return builder_->append({inst::CheckNonzero{builder_->add_word(check)}, dtype(), {position_}});
}

Element Element::checked_index(std::int64_t low, std::int64_t size, core::Fault fault) const {
  const ir::Check check{fault, builder_->statement_.nodes.at(0), low, size};
  const auto bound = [&](std::int64_t value) {
    return builder_->read(Number{value}, DType::int64).position_;
  };
  return builder_->append({inst::CheckIndex{builder_->add_word(check)},
                           DType::int64,
                           {position_, bound(low), bound(size)}});
}

Element Element::apply(Primitive primitive, std::initializer_list<Element> others) const {
  const DType operands = primitive == Primitive::select ? others.begin()->dtype() : dtype();
  const bool compares = info(primitive).typing == ir::Typing::comparison;
  ir::Instruction instruction{
      inst::Apply{primitive}, compares ? DType::bool_ : operands, {position_}};
  for (const Element& other : others) {
    ensure(other.dtype() == operands, "a primitive's inputs to have one dtype");
    instruction.inputs.push_back(other.position_);
  }
  return builder_->append(instruction);
}

StatementBuilder::StatementBuilder(ir::Program& program, std::optional<std::int32_t> node,
                                   Ints sizes)
    : program_(program), statement_{{core::to_dims(sizes)}, ir::Accesses(1)} {
  if (node) statement_.nodes = {*node};
  statement_.body.reserve(8);
}

Element StatementBuilder::append(const ir::Instruction& instruction) {
  statement_.body.push_back(instruction);
  return {*this, static_cast<std::int32_t>(statement_.body.size() - 1)};
}

std::size_t StatementBuilder::add_operand(ir::Access access) {
  statement_.operands.push_back(std::move(access));
  return statement_.operands.size() - 1;
}

std::size_t StatementBuilder::add_word(ir::Word word) {
  statement_.words.push_back(word);
  return statement_.words.size() - 1;
}

ir::Access StatementBuilder::access(const TensorValue& tensor) const {
  return {ir::Strided{tensor.buffer, tensor.dtype}, tensor.layout.offset * itemsize(tensor.dtype),
          broadcast_strides(tensor.layout, statement_.domain.sizes)};
}

Element StatementBuilder::read(const Value& operand, DType dtype) {
  if (!operand.is_tensor()) {
    const ir::NumberUse use{program_.numbers.slot_of(operand.number()), dtype};
    return append({inst::Number{add_word(use)}, dtype});
  }
  const TensorValue& tensor = operand.tensor();
  return append({inst::Load{add_operand(access(tensor))}, tensor.dtype}).to(dtype);
}

ir::Access StatementBuilder::access(const IndexedTensor& tensor) const {
  ir::Access first = access(tensor.first);
  first.source = ir::Indexed{*first.memory(), tensor.size, tensor.stride};
  return first;
}

Element StatementBuilder::gather(const IndexedTensor& source, Element index) {
  if (source.size == 1 || source.stride == 0) return read(source.first, source.first.dtype);
  return append({inst::Gather{add_operand(access(source))}, source.first.dtype, {index.position_}});
}

Element StatementBuilder::scan(Element value, Reduction reduction) {
  statement_.domain.innermost = ir::Scanned{};
  return append({inst::Scan{reduction}, value.dtype(), {value.position_}});
}

void StatementBuilder::scatter(const IndexedTensor& target, Element index, Element value,
                               std::optional<Reduction> reduction) {
  statement_.domain.innermost = ir::Scattered{};
  const DType dtype = target.first.dtype;
  const Element given = reduction ? value : value.to(dtype);
  finish(access(target), {inst::Scatter{reduction}, dtype, {given.position_, index.position_}});
}

Element StatementBuilder::draws(std::int32_t seed_slot, std::int32_t offset_slot,
                                std::uint64_t skip) {
  const Element seed = read(Number{{}, seed_slot}, DType::int64);
  const ir::Access counter{ir::Counted{offset_slot, ir::Counted::Unit::draw},
                           static_cast<std::int64_t>(skip),
                           core::dense_strides(statement_.domain.sizes)};
  return append({inst::Draw{add_operand(counter)}, counter.dtype(), {seed.position_}});
}

Element StatementBuilder::position(Ints strides, std::int64_t first, Number start) {
  const ir::Counted counted{program_.numbers.slot_of(start), ir::Counted::Unit::index};
  return append({inst::Count{add_operand({counted, first, core::to_dims(strides)})}, DType::int64});
}

Element StatementBuilder::index_along(std::int64_t dim) {
  Dims strides(statement_.domain.sizes.size(), 0);
  strides[dim] = 1;
  return position(strides);
}

void StatementBuilder::write(const TensorValue& target, Element value) {
  finish(access(target), {inst::Store{0}, target.dtype, {value.to(target.dtype).position_}});
}

void StatementBuilder::reduce(const TensorValue& target, Element value, Reduction reduction,
                              ir::Reduced order) {
  statement_.domain.innermost = order;
  finish(access(target), {inst::Reduce{reduction}, target.dtype, {value.position_}});
}

void StatementBuilder::finish(ir::Access target, const ir::Instruction& write) {
  if (core::numel(statement_.domain.sizes) == 0) return;
  // What comes after the write's inputs cannot have gone into it.
  statement_.body.erase(statement_.body.begin() + std::ranges::max(write.inputs) + 1,
                        statement_.body.end());
  statement_.body.push_back(write);
  ir::Buffer& buffer = program_.buffers[target.memory()->buffer];
  buffer.written = true;
  buffer.content.reset();
  statement_.operands.front() = std::move(target);
  program_.statements.push_back(std::move(statement_));
}

}  // namespace ridgeline::ops
