// Dropout. docs/semantics.md defines its mask.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

constexpr std::int64_t draw_count = 1 << 16;
/// The most by which rounding p to a threshold may change the result's mean. Every p up to 0.999
/// is within it.
constexpr double max_bias = 0.01;

/// The rates that PyTorch treats apart.
enum Rate : std::uint8_t { drops_none, drops_some, drops_all };

Scalar classify(Scalar p, Scalar /*unused*/, DType /*unused*/) {
  const double rate = p.to_double();
  if (!(rate >= 0 && rate <= 1)) {
    fail<ValueError>("p is {}, but must be between 0 and 1", to_string(p));
  }
  if (rate == 0) return int{drops_none};
  return int{rate == 1 ? drops_all : drops_some};
}

/// The least draw that keeps an element. Ties round to even, as Python's `round` does.
std::int64_t threshold(Scalar p) { return std::llrint(p.to_double() * draw_count); }

// The threshold of p = 1 does not fit in 16 bits. It keeps nothing, and so does a factor of 0.

Scalar narrow_threshold(Scalar p, Scalar /*unused*/, DType /*unused*/) {
  return std::min(threshold(p), draw_count - 1);
}

Scalar kept_factor(Scalar p, Scalar /*unused*/, DType /*unused*/) {
  if (p.to_double() == 1) return 0.0;
  const double factor = 1 / (1 - p.to_double());
  const std::int64_t kept = draw_count - threshold(p);
  const double bias = factor * kept / draw_count - 1;
  if (std::abs(bias) > max_bias) {
    fail<ValueError>(
        "p is {}, too near 1 for a mask with steps of 2^-16: it would keep {} in 65536 and bias "
        "the mean by {:+.1f}%; use a p of at most 0.999, or a multiple of 2^-16",
        to_string(p), kept, 100 * bias);
  }
  return factor;
}

Value dropout(Call& call) {
  const TensorValue& input = call.tensor("input");
  const Number p = call.number("p");
  NumberProgram& numbers = call.numbers();
  const std::int64_t rate = call.classify(classify, "p").to_int();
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
    const Element is_kept =
        draw >= statement.read(numbers.apply(narrow_threshold, p), draw.dtype());
    factor = select(is_kept, statement.read(numbers.apply(kept_factor, p), wide), factor);
  }
  statement.write(result, element * factor);
  return result;
}

/// The mask is an output, so here the factor is chosen by reading it.
Value native_dropout(Call& call) {
  const TensorValue& input = call.tensor("input");
  const Layout like = layout_like(input.layout, MemoryFormat::preserve);
  call.classify(classify, "p");
  if (!call.flag("train", true)) {
    return make_list(
        {call.copy(input, like, input.dtype), call.copy(Number{true}, like, DType::bool_)});
  }
  const DType wide = floating_compute_dtype(call, input);
  NumberProgram& numbers = call.numbers();
  const TensorValue mask = call.allocate(like, DType::bool_);
  StatementBuilder draws = call.loop(like.sizes);
  const Element draw = draws.draws(NumberProgram::seed_slot, NumberProgram::offset_slot,
                                   call.program().generator_draws);
  call.program().generator_draws += core::numel(like.sizes);
  const Element reaches =
      draw >= draws.read(numbers.apply(narrow_threshold, call.number("p")), draw.dtype());
  const Number factor = numbers.apply(kept_factor, call.number("p"));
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
