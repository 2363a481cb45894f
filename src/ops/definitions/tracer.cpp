// The operators by which Python's tracer checks what it assumed, asks about each call, and
// computes with numbers.

#include "ops/definitions/prelude.h"
#include "ops/lowering.h"

namespace ridgeline::ops {
namespace {

Value expect(Call& call) {
  const TensorValue& input = call.tensor("input");
  const DType dtype = call.dtype("dtype", input.dtype);
  const std::int64_t rank = call.integer("rank");
  if (input.dtype != dtype || input.layout.rank() != rank) {
    fail<ValueError>(
        "the function relies on a value being {} with {} dimensions, {}, but "
        "these sizes make it {} with shape {}",
        name(dtype), rank, as_traced, name(input.dtype), to_string(input.layout.sizes));
  }
  return input;
}

Value expect_device(Call& call) {
  const Device device = std::get<Device>(call["device"]);
  if (call.device_of(call.tensor("input")) != device) {
    fail<ValueError>("the function relies on a tensor being on {}, {}, but it is on {}",
                     name(device), as_traced, name(call.device_of(call.tensor("input"))));
  }
  return call["input"];
}

/// A plan then serves only calls in which the number has this value.
Value guard(Call& call) {
  const Scalar value = call.numbers().pin(call.number("value"));
  if (!value.identical(call.number("expected").value)) {
    fail<ValueError>("the function relies on a number being {}, {}, but it is {}",
                     to_string(call.number("expected").value), as_traced, to_string(value));
  }
  return call["expected"];
}

/// Whether an operator has returned its input.
Value is_same(Call& call) {
  const TensorValue& a = call.tensor("input");
  const TensorValue& b = call.tensor("result");
  return Number{a.buffer == b.buffer && a.layout.sizes == b.layout.sizes};
}

Value shares_memory(Call& call) {
  const auto whole = [&](std::string_view name) {
    const std::int32_t buffer = call.tensor(name).buffer;
    const auto& shift = call.program().buffers[buffer].shift;
    return shift ? shift->whole : buffer;
  };
  return Number{whole("input") == whole("result")};
}

/// The seed and the offset from which the next draw without a seed will start, as tensors.
Value next_draw(Call& call) {
  const auto from_slot = [&](std::int32_t slot, std::uint64_t more) {
    TensorValue result = call.allocate({}, DType::int64);
    StatementBuilder statement = call.loop({});
    statement.write(result, statement.read(Number{0, slot}, DType::int64) +
                                statement.read(Number{more}, DType::int64));
    return result;
  };
  return make_list({from_slot(NumberProgram::seed_slot, 0),
                    from_slot(NumberProgram::offset_slot, call.program().generator_draws)});
}

Value fit(Call& call) {
  const Number number = call.number("value");
  const DType dtype = call.dtype("dtype", DType::int64);
  if (!core::holds_exactly(dtype, number.value.to_int()))
    fail<ValueError>("{} is out of range for {}", to_string(number.value), name(dtype));
  return call.numbers().apply(Operation::exact, number, {}, dtype);
}

/// By their names in Python's module `operator`.
constexpr std::pair<std::string_view, Operation> python_operations[] = {
    {"add", Operation::python_add},
    {"sub", Operation::python_subtract},
    {"mul", Operation::python_multiply},
    {"truediv", Operation::python_divide},
    {"floordiv", Operation::python_floor_divide},
    {"mod", Operation::python_remainder},
    {"pow", Operation::python_int_power},
    {"float_pow", Operation::python_float_power},
    {"and", Operation::python_and},
    {"or", Operation::python_or},
    {"xor", Operation::python_xor},
    {"lshift", Operation::python_shift_left},
    {"rshift", Operation::python_shift_right},
    {"neg", Operation::python_negate},
    {"abs", Operation::python_magnitude},
    {"lt", Operation::python_less},
    {"le", Operation::python_less_equal},
    {"eq", Operation::python_equal},
    {"ne", Operation::python_not_equal},
    {"gt", Operation::python_greater},
    {"ge", Operation::python_greater_equal}};

/// Where it throws, the function is traced again, and Python itself does that arithmetic.
Value arithmetic(Call& call) {
  const auto& wanted = call.text("operation");
  for (const auto& [name, operation] : python_operations) {
    if (name == wanted) return call.numbers().apply(operation, call.number("a"), call.number("b"));
  }
  fail<ValueError>("'{:.40}' is no operation on numbers", wanted);
}

}  // namespace

extern const Definitions tracer_operators = {
    {"tracer::guard(Number value, Number expected)", "", is_internal, guard},
    {"tracer::is_same(Tensor input, Tensor result)", "", is_internal | spans_devices, is_same},
    {"tracer::shares_memory(Tensor input, Tensor result)", "", is_internal | spans_devices,
     shares_memory},
    {"tracer::next_draw()", "", is_internal | returns_pair, next_draw},
    {"tracer::expect(Tensor input, DType dtype, Int rank)", "", is_internal, expect},
    {"tracer::expect_device(Tensor input, Device device)", "", is_internal, expect_device},
    {"tracer::fit(Int value, DType dtype)", "", is_internal, fit},
    {"tracer::arithmetic(Text operation, Number a, Number b=0)", "", is_internal, arithmetic},
};

}  // namespace ridgeline::ops
