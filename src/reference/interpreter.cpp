#include "reference/interpreter.h"

#include <cmath>

#include "core/fail.h"
#include "core/philox.h"
#include "core/plain.h"
#include "core/tensor_impl.h"
#include "core/walk.h"
#include "graph/specialise.h"
#include "ridgeline/factories.h"

namespace ridgeline::reference {
namespace {

using graph::Buffer;
using graph::Instruction;
using graph::Primitive;

/// T is float, double or, so that it wraps, uint64_t.
template <class T>
T arithmetic(Primitive primitive, T a, T b, T c) {
  if (primitive == Primitive::add) return a + b;
  if (primitive == Primitive::subtract) return a - b;
  if (primitive == Primitive::multiply) return a * b;
  if (primitive == Primitive::negate) return -a;
  if constexpr (std::is_floating_point_v<T>) {
    if (primitive == Primitive::divide) return a / b;
    if (primitive == Primitive::multiply_add) return std::fma(a, b, c);
  } else {
    if (primitive == Primitive::multiply_add) return a * b + c;
  }
  core::fail<RuntimeError>("the reference has no {} for this dtype", info(primitive).name);
}

Scalar compute(const Instruction& instruction, Scalar a, Scalar b, Scalar c) {
  const Primitive primitive = instruction.primitive;
  if (primitive == Primitive::cast) return a;
  if (primitive == Primitive::select) return a.to_bool() ? b : c;
  if (primitive == Primitive::less) {
    return a.is_floating_point() ? a.to_double() < b.to_double() : a.to_int() < b.to_int();
  }
  if (instruction.dtype == DType::float64) {
    return arithmetic(primitive, a.to_double(), b.to_double(), c.to_double());
  }
  if (instruction.dtype == DType::float32) {
    const auto narrow = [](Scalar value) { return static_cast<float>(value.to_double()); };
    return arithmetic(primitive, narrow(a), narrow(b), narrow(c));
  }
  return arithmetic<std::uint64_t>(primitive, a.to_int(), b.to_int(), c.to_int());
}

void run_statement(const graph::Statement& statement, const graph::Trace& trace,
                   const std::vector<Tensor>& tensors, const graph::NumberSlots& numbers) {
  std::vector<Ints> strides;
  for (const graph::Access& access : statement.accesses) strides.emplace_back(access.strides);
  std::vector<Scalar> values(statement.body.size());

  const auto visit = [&](Ints offsets) {
    const auto address = [&](std::size_t operand) {
      const graph::Access& access = statement.accesses[operand];
      return static_cast<char*>(tensors[access.buffer].data()) + access.offset +
             offsets[operand] * itemsize(access.dtype);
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
        case Primitive::draw: {
          const graph::Access& access = statement.accesses[immediate];
          const std::uint64_t first = numbers[trace.buffers[access.buffer].source].to_int();
          const std::uint64_t position = first + access.offset + offsets[immediate];
          return core::dropout_draw(values[a].to_int(), position) - 32768;
        }
        default:
          return compute(instruction, values[a], values[b], values[c]);
      }
    };
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = core::convert(statement.body[i].dtype, evaluate(statement.body[i]));
    }
    core::store(statement.write().dtype, address(0), values.back());
  };
  core::walk(statement.sizes, strides, 0, core::numel(statement.sizes), visit);
}

}  // namespace

std::vector<Tensor> run(const graph::Graph& graph, std::span<const Argument> arguments,
                        Generator& generator) {
  const graph::Trace trace = graph::specialise(graph, arguments);
  graph::NumberSlots numbers = trace.numbers.traced_values();
  numbers[graph::NumberProgram::seed_slot] = generator.seed();
  numbers[graph::NumberProgram::offset_slot] = generator.advance(trace.generator_draws);

  std::vector<Tensor> tensors(trace.buffers.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Buffer& buffer = trace.buffers[i];
    if (buffer.is_external()) tensors[i] = graph.external(buffer.kind, buffer.source, arguments);
    if (buffer.kind == Buffer::Kind::result) {
      tensors[i] = empty_strided(buffer.layout.sizes, buffer.layout.strides, buffer.dtype);
    }
  }
  for (const graph::Statement& statement : trace.statements) {
    run_statement(statement, trace, tensors, numbers);
  }

  std::vector<Tensor> outputs;
  outputs.reserve(trace.outputs.size());
  for (const graph::TensorValue& output : trace.outputs) {
    outputs.push_back(core::make_view(tensors[output.buffer], output.layout));
  }
  return outputs;
}

}  // namespace ridgeline::reference
