// Dropout. docs/semantics.md defines its mask.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

using enum numbers::DropoutRate;

std::int64_t rate_of(Call& call) {
  const Scalar p = call.number("p").value;
  if (!evaluate(Operation::dropout_rate, p))
    fail<ValueError>("p is {}, but must be between 0 and 1", to_string(p));
  return call.classify(Operation::dropout_rate, "p").to_int();
}

Number threshold_of(Call& call) {
  return call.numbers().apply(Operation::dropout_threshold, call.number("p"));
}

Number kept_factor(Call& call) {
  const Scalar p = call.number("p").value;
  if (!evaluate(Operation::dropout_factor, p)) {
    fail<ValueError>(
        "p is {}, too near 1 for a mask with steps of 2^-16: it would keep {} in 65536 and bias "
        "the mean by {:+.1f}%; use a p of at most 0.999, or a multiple of 2^-16",
        to_string(p), numbers::kept_draws(p.to_double()),
        100 * numbers::dropout_bias(p.to_double()));
  }
  return call.numbers().apply(Operation::dropout_factor, call.number("p"));
}

Value dropout(Call& call) {
  const TensorValue& input = call.tensor("input");
  NumberProgram& numbers = call.numbers();
  const std::int64_t rate = rate_of(call);
  const bool seeded = !call["seed"].is_none();
  if (!seeded && call.integer("offset") != 0) fail<ValueError>("an offset needs a seed");
  const Dims& sizes = input.layout.sizes;
  if (!call.flag("training") || core::numel(sizes) == 0) return input;

  std::uint64_t& generator_draws = call.program().generator_draws;
  const std::uint64_t skip = seeded ? 0 : generator_draws;
  if (!seeded) generator_draws += core::numel(sizes);
  if (rate == drops_none) return input;
  if (rate == drops_some && !is_floating_point(input.dtype)) {
    fail<TypeError>("needs a floating dtype, but the input is {}", name(input.dtype));
  }

  // PyTorch multiplies by a mask laid out like the input, or by a 0-dim zero, and those set the
  // strides.
  const Layout mask =
      rate == drops_all ? Layout{} : layout_like(input.layout, MemoryFormat::preserve);
  TensorValue result = call.allocate(pointwise_layout(std::array{input.layout, mask}), input.dtype);
  StatementBuilder statement = call.loop(sizes);
  const DType wide = core::compute_dtype(input.dtype);
  const Element element = statement.read(input, wide);
  Element factor = element.constant(0);
  if (rate == drops_some) {
    const Element draw =
        seeded ? statement.draws(numbers.slot_of(call.number("seed")),
                                 numbers.slot_of(call.number("offset")), 0)
               : statement.draws(NumberProgram::seed_slot, NumberProgram::offset_slot, skip);
    const Element is_kept = draw >= statement.read(threshold_of(call), draw.dtype());
    factor = select(is_kept, statement.read(kept_factor(call), wide), factor);
  }
  statement.write(result, element * factor);
  return result;
}

/// The mask is an output, so here the factor is chosen by reading it.
Value native_dropout(Call& call) {
  const TensorValue& input = call.tensor("input");
  const Layout like = layout_like(input.layout, MemoryFormat::preserve);
  rate_of(call);
  if (!call.flag("train", true)) {
    return make_list(
        {call.copy(input, like, input.dtype), call.copy(Number{true}, like, DType::bool_)});
  }
  const DType wide = floating_compute_dtype(call, input);
  const TensorValue mask = call.allocate(like, DType::bool_);
  StatementBuilder draws = call.loop(like.sizes);
  const Element draw = draws.draws(NumberProgram::seed_slot, NumberProgram::offset_slot,
                                   call.program().generator_draws);
  call.program().generator_draws += core::numel(like.sizes);
  const Element reaches = draw >= draws.read(threshold_of(call), draw.dtype());
  const Number factor = kept_factor(call);
  draws.write(mask, reaches & draws.read(factor, DType::bool_));
  const auto scale = [](Element x, Element kept, Element by) { return x * (kept * by); };
  return make_list(
      {compute(call, call.allocate(like, input.dtype), wide, scale, input, mask, factor), mask});
}

}  // namespace

extern const Definitions dropout_operators = {
    {"dropout(Tensor input, Number p=0.5, Bool training=True, *, Unsigned? seed=None, Unsigned "
     "offset=0)",
     "zeroes elements with probability p, and scales the rest by 1 / (1 - p)", has_in_place,
     dropout},
    {"native_dropout(Tensor input, Number p, Bool? train)", "the result of dropout, and its mask",
     returns_pair, native_dropout},
};

}  // namespace ridgeline::ops
