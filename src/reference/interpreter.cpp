#include "reference/interpreter.h"

#include <cmath>
#include <optional>
#include <utility>

#include "core/philox.h"
#include "core/plain.h"
#include "core/tensor_impl.h"
#include "core/walk.h"
#include "ops/lowering.h"
#include "reference/arithmetic.h"
#include "ridgeline/factories.h"

namespace ridgeline::reference {
namespace {

using ir::Buffer;
using ir::Instruction;
using ir::Primitive;

/// Combines the values of one reduction after another, in the order that ir::Reduction gives.
class Accumulator {
 public:
  Accumulator(ir::Reduction reduction, DType dtype, std::int64_t count)
      : reduction_(reduction), dtype_(dtype), count_(count) {}

  /// Gives the result with the last value.
  std::optional<Scalar> add(Scalar value) {
    const std::int64_t ways = reduction_.ways;
    if (seen_ == 0) {
      partials_.assign(ways, core::convert(dtype_, identity(reduction_.kind, dtype_)));
      errors_.assign(ways, 0);
    }
    const std::int64_t way = seen_ < count_ / ways * ways ? seen_ % ways : seen_ - (count_ - ways);
    const Scalar before = std::exchange(partials_[way], combine(partials_[way], value));
    if (is_compensated()) {
      const double sum = partials_[way].to_double();
      const double taken = sum - before.to_double();
      errors_[way] += (before.to_double() - (sum - taken)) + (value.to_double() - taken);
    }
    if (++seen_ < count_) return std::nullopt;
    seen_ = 0;
    return result();
  }

 private:
  bool is_compensated() const { return reduction_.kind == ir::Reduction::Kind::compensated_sum; }

  Scalar combine(Scalar a, Scalar b) const {
    return core::convert(dtype_, compute(reduction_.combiner(), dtype_, a, b));
  }

  Scalar result() {
    for (std::size_t i = 0; i < partials_.size() && is_compensated(); ++i) {
      if (!std::isnan(errors_[i])) partials_[i] = combine(partials_[i], errors_[i]);
    }
    for (std::size_t half = partials_.size() / 2; half > 0; half /= 2) {
      for (std::size_t i = 0; i < half; ++i)
        partials_[i] = combine(partials_[i], partials_[i + half]);
    }
    return partials_.front();
  }

  ir::Reduction reduction_;
  DType dtype_;
  std::int64_t count_;
  std::int64_t seen_ = 0;
  std::vector<Scalar> partials_;
  std::vector<double> errors_;
};

void run_statement(const ir::Statement& statement, std::string_view label, const ir::Trace& trace,
                   const std::vector<Tensor>& tensors, const ir::NumberSlots& numbers) {
  std::vector<Ints> strides;
  for (const ir::Access& access : statement.accesses) strides.emplace_back(access.strides);
  std::vector<Scalar> values(statement.body.size());
  const DType written = statement.write().dtype;
  Accumulator accumulator(statement.reduction, written,
                          statement.reduction ? statement.sizes.back() : 1);

  const auto visit = [&](Ints offsets) {
    const auto address = [&](std::size_t operand) {
      const ir::Access& access = statement.accesses[operand];
      return static_cast<char*>(tensors[access.buffer].data()) + access.offset +
             offsets[operand] * itemsize(access.dtype);
    };
    const auto position = [&](std::size_t operand) -> std::uint64_t {
      const ir::Access& access = statement.accesses[operand];
      const std::uint64_t first = numbers[trace.buffers[access.buffer].source].to_int();
      return first + access.offset + offsets[operand];
    };
    const auto evaluate = [&](const Instruction& instruction) -> Scalar {
      const auto [a, b, c] = instruction.inputs;
      const std::uint64_t immediate = instruction.immediate;
      switch (instruction.primitive) {
        case Primitive::load:
          return core::load(instruction.dtype, address(immediate));
        case Primitive::number:
          return numbers[immediate];
        case Primitive::constant:
          return core::load(instruction.dtype, &immediate);
        case Primitive::position:
          return position(immediate);
        case Primitive::draw:
          return core::dropout_draw(values[a].to_int(), position(immediate)) - 32768;
        case Primitive::nonzero:
          if (!values[a].to_bool()) throw ir::zero_divisor_error(label);
          return values[a];
        default:
          return compute(instruction.primitive, statement.body[a].dtype, values[a], values[b],
                         values[c]);
      }
    };
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = core::convert(statement.body[i].dtype, evaluate(statement.body[i]));
    }
    const std::optional<Scalar> result =
        statement.reduction ? accumulator.add(values.back()) : values.back();
    if (result) core::store(written, address(0), *result);
  };
  core::walk(statement.sizes, strides, 0, core::numel(statement.sizes), visit);
}

}  // namespace

std::vector<Tensor> run(const ir::Graph& graph, std::span<const Argument> arguments,
                        Generator& generator) {
  const ir::Trace trace = ops::specialise(graph, arguments);
  ir::NumberSlots numbers = trace.numbers.traced_values();
  numbers[ir::NumberProgram::seed_slot] = generator.seed();
  numbers[ir::NumberProgram::offset_slot] = generator.advance(trace.generator_draws);

  std::vector<Tensor> tensors(trace.buffers.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Buffer& buffer = trace.buffers[i];
    if (buffer.device != Device{}) throw RuntimeError("the reference interpreter runs on the CPU");
    if (buffer.is_external()) tensors[i] = graph.external(buffer.kind, buffer.source, arguments);
    if (buffer.kind == Buffer::Kind::result) {
      tensors[i] = empty_strided(buffer.layout.sizes, buffer.layout.strides, buffer.dtype);
    }
  }
  for (const ir::Statement& statement : trace.statements) {
    const std::string label = statement.node < 0 ? "" : graph.nodes[statement.node].label;
    run_statement(statement, label, trace, tensors, numbers);
  }

  std::vector<Tensor> outputs;
  outputs.reserve(trace.outputs.size());
  for (const ir::TensorValue& output : trace.outputs) {
    outputs.push_back(core::make_view(tensors[output.buffer], output.layout));
  }
  return outputs;
}

}  // namespace ridgeline::reference
