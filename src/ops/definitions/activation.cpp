// Activation functions.

#include <numbers>

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

Element relu(Element x) { return maximum(x, 0); }
Element relu6(Element x) { return minimum(relu(x), 6); }

/// The exponential never overflows, so the result is right down to the subnormals.
Element sigmoid(Element x) {
  const Element small = exp(-abs(x));
  return select(x < 0, small, 1) / (1 + small);
}

/// Far below zero, silu and mish are x * exp(x). That product is still a normal number where exp(x)
/// has underflowed and exp(-x) has overflowed. So there they are computed as
/// (x * exp(-shift)) * exp(x + shift). Elsewhere the shift is 0.
struct Tail {
  Element shifted;
  Element scaled;
};

Tail shift_tail(Element x) {
  // Float32's exp is normal above this.
  constexpr double start = -87;
  // It must cover float64's results down to -752, and leave exp(x + shift) negligible beside 1.
  constexpr double shift = 48;
  const Element is_far = x < start;
  return {select(is_far, x + shift, x), x * select(is_far, std::exp(-shift), x.constant(1))};
}

Element silu(Element x) {
  // Shifting made float32's loop take 1.5 times as long on AVX2. All that it would save is results
  // under 3e-37 in magnitude, which become -0, as in PyTorch.
  if (x.dtype() == DType::float32) return x / (1 + exp(-x));
  const auto [shifted, scaled] = shift_tail(x);
  return scaled / (1 + exp(-shifted));
}

/// tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2). From x = 20 on, that is 1.
Element mish(Element x) {
  const auto [shifted, scaled] = shift_tail(x);
  const Element e = exp(minimum(shifted, 20));
  const Element n = e * (e + 2);
  return scaled * (n / (n + 2));
}

Element softplus(Element x, Element beta, Element threshold) {
  const Element scaled = x * beta;
  return select(scaled > threshold, x, log1p(exp(scaled)) / beta);
}

Value log_sigmoid(Call& call) {
  Pointwise op(call, only_floats);
  op.make_row_major();
  const Element x = op.operand("input");
  return op.finish(minimum(x, 0) - log1p(exp(-abs(x))));
}

Value glu(Call& call) {
  const DType dtype = promoted(call, call.tensor("input").dtype, only_floats);
  const Dims& sizes = call.tensor("input").layout.sizes;
  if (sizes[core::existing_dim(call.integer("dim"), std::ssize(sizes))] % 2 != 0) {
    fail<ValueError>("dimension {} of shape {} has an odd size", call.integer("dim"),
                     to_string(sizes));
  }
  const Value halves = call.invoke("chunk", {call["input"], Number{2}, call["dim"]});
  const TensorValue& value = halves.items()[0].tensor();
  const TensorValue& gate = halves.items()[1].tensor();
  // One statement, since a sigmoid that is rounded to float16 underflows before the product does.
  const auto gated = [](Element x, Element by) { return x * sigmoid(by); };
  return compute(call,
                 call.allocate(pointwise_layout(std::array{value.layout, gate.layout}), dtype),
                 core::compute_dtype(dtype), gated, value, gate);
}

Element elu(Element x, Element alpha, Element scale, Element input_scale) {
  return select(x < 0, (x * input_scale).apply(Primitive::expm1) * (alpha * scale), x * scale);
}

Element selu(Element x) {
  return elu(x, x.constant(1.6732632423543772), x.constant(1.0507009873554805), x.constant(1));
}

Value celu(Call& call) {
  if (call.holds("alpha", Operation::equal, 0)) fail<ValueError>("alpha must not be 0");
  return pointwise<only_floats, [](Element x, Element alpha) {
    return elu(x, alpha, x.constant(1), 1 / alpha);
  }>(call);
}

Element exact_gelu(Element x) {
  return x * 0.5 * (1 + (x * (std::numbers::sqrt2 / 2)).apply(Primitive::erf));
}

/// (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which is cheaper and does not cancel.
Element tanh_gelu(Element x) {
  constexpr double linear = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Element cubic = x.constant(0.044715 * linear);
  return x / (1 + exp(x * multiply_add(x * x, cubic, x.constant(linear))));
}

Value gelu(Call& call) {
  return call.choice("approximate", {"none", "tanh"}) == 0
             ? pointwise<only_floats, exact_gelu>(call)
             : pointwise<only_floats, tanh_gelu>(call);
}

Value threshold(Call& call) {
  Pointwise op(call, no_bool);
  const Element x = op.operand("input");
  const Element low = x <= op.unrounded(checked_for(call, call.number("threshold"), x.dtype()));
  return op.finish(select(low, op.fitting(call["value"]), x));
}

Value hardtanh(Call& call) {
  Pointwise op(call, no_bool);
  const Number low = call.number("min_val");
  const Number high = call.number("max_val");
  if (call.numbers().holds(Operation::greater, low, high)) {
    fail<ValueError>("min_val is {}, which is above max_val, {}", to_string(low.value),
                     to_string(high.value));
  }
  if (!core::is_signed(op.dtype()) && call.holds("min_val", Operation::less_equal, -1))
    fail<ValueError>("{} cannot have a negative bound", name(op.dtype()));
  const Element x = op.operand("input");
  const Element raised = maximum(x, op.fitting(low));
  return op.finish(minimum(raised, op.fitting(high)));
}

Element leaky_relu(Element x, Element slope) { return select(x > 0, x, x * slope); }
Element hardsigmoid(Element x) { return relu6(x + 3) / 6; }
/// From 3 on the result is x, and x * 6 could overflow.
Element hardswish(Element x) { return select(x < 3, x * relu(x + 3) / 6, x); }

Value hardshrink(Call& call) {
  Pointwise op(call, only_floats);
  const Element x = op.operand("input");
  const Element magnitude = abs(x);
  return op.finish(select(magnitude <= op.fitting(call["lambd"]), 0, x));
}

Value softshrink(Call& call) {
  if (!call.holds("lambd", Operation::greater_equal, 0))
    fail<ValueError>("lambd is {}, but must be 0 or more", to_string(call.number("lambd").value));
  return pointwise<only_floats, [](Element x, Element lambd) {
    return select(x > lambd, x - lambd, select(x < -lambd, x + lambd, x * 0));
  }>(call);
}

constexpr int forms = is_pointwise | has_in_place;

}  // namespace

extern const Definitions activation_operators = {
    {"relu(Tensor input)", "max(input, 0)", forms, pointwise<no_bool, relu>},
    {"relu6(Tensor input)", "min(max(input, 0), 6)", forms, pointwise<no_bool, relu6>},
    {"leaky_relu(Tensor input, Number negative_slope=0.01)",
     "input, times negative_slope where it is negative", forms, pointwise<only_floats, leaky_relu>},
    {"elu(Tensor input, Number alpha=1.0, *, Number scale=1.0, Number input_scale=1.0)",
     "input, but alpha * (exp(input) - 1) where it is negative", forms,
     pointwise<only_floats, elu>},
    {"selu(Tensor input)", "the scaled elu that normalises itself", forms,
     pointwise<only_floats, selu>},
    {"celu(Tensor input, Number alpha=1.0)",
     "input, but alpha * (exp(input / alpha) - 1) where it is negative", forms, celu},
    {"gelu(Tensor input, Text approximate='none')",
     "input times the normal distribution function, or its 'tanh' approximation", forms, gelu},
    {"sigmoid|aten::special_expit(Tensor input)", "1 / (1 + exp(-input))", pointwise_forms,
     pointwise<to_float, sigmoid>},
    {"logsigmoid|aten::log_sigmoid(Tensor input)", "log(sigmoid(input))", is_pointwise,
     log_sigmoid},
    {"glu(Tensor input, Int dim=-1)", "the first half times the sigmoid of the second", 0, glu},
    {"silu(Tensor input)", "input * sigmoid(input)", forms, pointwise<only_floats, silu>},
    {"softplus(Tensor input, Number beta=1.0, Number threshold=20.0)",
     "log(1 + exp(beta * input)) / beta, or input where beta * input is above threshold",
     is_pointwise, pointwise<only_floats, softplus>},
    {"mish(Tensor input)", "input * tanh(softplus(input))", forms, pointwise<only_floats, mish>},
    {"threshold(Tensor input, Number threshold, Number value)",
     "input, but value where it is not above threshold", has_in_place, threshold},
    {"hardtanh(Tensor input, Number min_val=-1.0, Number max_val=1.0)",
     "input, kept within the bounds", forms, hardtanh},
    {"hardsigmoid(Tensor input)", "relu6(input + 3) / 6", forms,
     pointwise<only_floats, hardsigmoid>},
    {"hardswish(Tensor input)", "input * hardsigmoid(input)", forms,
     pointwise<only_floats, hardswish>},
    {"hardshrink(Tensor input, Number lambd=0.5)", "input, but 0 within lambd of 0", is_pointwise,
     hardshrink},
    {"softshrink(Tensor input, Number lambd=0.5)", "input moved towards 0 by lambd", is_pointwise,
     softshrink},
};

}  // namespace ridgeline::ops
