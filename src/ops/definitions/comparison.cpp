// Comparisons, and tests of special values.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

Element never(Element x) { return x < x; }
Element differ(Element a, Element b) { return !equal(a, b); }
Element is_infinite(Element x) { return x.is_real() ? equal(abs(x), infinity) : never(x); }
Element is_finite(Element x) { return x.is_real() ? abs(x) < infinity : !never(x); }

template <int Sign>
Element is_infinity(Element x) {
  return x.is_real() ? equal(x, Sign * infinity) : never(x);
}

}  // namespace

extern const Definitions comparison_operators = {
    {"eq(Operand input, Operand other)", "input == other", pointwise_forms,
     primitive<common, Primitive::equal>, Operation::equal},
    {"ne|not_equal(Operand input, Operand other)", "input != other", pointwise_forms,
     pointwise<common, differ>, Operation::not_equal},
    {"lt|less(Operand input, Operand other)", "input < other", pointwise_forms,
     pointwise<common, std::less{}>, Operation::less},
    {"le|less_equal(Operand input, Operand other)", "input <= other", pointwise_forms,
     pointwise<common, std::less_equal{}>, Operation::less_equal},
    {"gt|greater(Operand input, Operand other)", "input > other", pointwise_forms,
     pointwise<common, std::greater{}>, Operation::greater},
    {"ge|greater_equal(Operand input, Operand other)", "input >= other", pointwise_forms,
     pointwise<common, std::greater_equal{}>, Operation::greater_equal},
    {"isnan(Tensor input)", "whether each element is NaN", is_pointwise, pointwise<common, is_nan>},
    {"isinf(Tensor input)", "whether each element is an infinity", is_pointwise,
     pointwise<common, is_infinite>},
    {"isposinf(Tensor input)", "whether each element is +inf", is_pointwise,
     pointwise<common, is_infinity<1>>},
    {"isneginf(Tensor input)", "whether each element is -inf", is_pointwise,
     pointwise<common, is_infinity<-1>>},
    {"isfinite(Tensor input)", "whether each element is neither an infinity nor NaN", is_pointwise,
     pointwise<common, is_finite>},
};

}  // namespace ridgeline::ops
