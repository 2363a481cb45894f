// The arithmetic on single elements that operators lower to and back ends implement.
//
// Every primitive is defined for every input. Apart from `cast`, `reinterpret` and the condition of
// `select`, its inputs share one dtype, which is never a half type. Floats follow IEEE 754 with one
// rounding, and integers wrap.
#pragma once

#include <cstdint>
#include <string_view>

namespace ridgeline::ir {

/// What a primitive takes and gives. The result has the inputs' dtype unless this says otherwise.
enum class Typing : std::uint8_t {
  any,
  floats,
  integers,     ///< bool counts as an integer
  comparison,   ///< any dtype; the result is bool, and false if either input is NaN
  approximate,  ///< floats; the result is within the bound in docs/accuracy.md
};

// X(name, number of inputs, typing, cost). The cost is about how many machine instructions one
// vector takes. Fusion weighs it against the cost of storing a value and loading it again.
#define RIDGELINE_PRIMITIVES(X)                                                                 \
  X(cast, 1, any, 2)        /* to the instruction's dtype, as core::convert does */             \
  X(reinterpret, 1, any, 0) /* the same bytes as the instruction's dtype, of the same size */   \
  X(select, 3, any, 1)      /* a ? b : c, where a is bool */                                    \
  X(add, 2, any, 1)         /* on bool, logical or */                                           \
  X(subtract, 2, any, 1)                                                                        \
  X(multiply, 2, any, 1)           /* on bool, logical and */                                   \
  X(multiply_high, 2, integers, 8) /* the upper half of the product, as if unsigned */          \
  X(divide, 2, any, 8)             /* integers truncate, and a divisor of 0 counts as 1 */      \
  X(fmod, 2, floats, 24)           /* exact */                                                  \
  X(negate, 1, any, 1)                                                                          \
  X(multiply_add, 3, any, 1) /* a * b + c, rounded once */                                      \
  X(less, 2, comparison, 1)                                                                     \
  X(less_equal, 2, comparison, 1)                                                               \
  X(equal, 2, comparison, 1)                                                                    \
  X(minimum, 2, any, 2) /* NaN if either input is, and the first input if they are equal */     \
  X(maximum, 2, any, 2)                                                                         \
  X(abs, 1, any, 1)                                                                             \
  X(copysign, 2, floats, 2)                                                                     \
  X(bit_and, 2, integers, 1)                                                                    \
  X(bit_or, 2, integers, 1)                                                                     \
  X(bit_xor, 2, integers, 1)                                                                    \
  X(shift_left, 2, integers, 2) /* a count outside [0, width) shifts every bit out */           \
  X(shift_right, 2, integers, 2)                                                                \
  X(integer_power, 2, integers, 32) /* a negative exponent gives 0, unless the base is +-1 */   \
  X(random_low, 2, integers, 48)    /* half of core::random_bits for a seed and a position */   \
  X(random_high, 2, integers, 48)                                                               \
  X(sqrt, 1, floats, 8)                                                                         \
  X(floor, 1, floats, 1)                                                                        \
  X(ceil, 1, floats, 1)                                                                         \
  X(trunc, 1, floats, 1)                                                                        \
  X(round, 1, floats, 1) /* ties go to even */                                                  \
  X(exp, 1, approximate, 18)                                                                    \
  X(exp2, 1, approximate, 32)                                                                   \
  X(expm1, 1, approximate, 64)                                                                  \
  X(log, 1, approximate, 24)                                                                    \
  X(log2, 1, approximate, 48)                                                                   \
  X(log10, 1, approximate, 48)                                                                  \
  X(log1p, 1, approximate, 48)                                                                  \
  X(pow, 2, approximate, 128)                                                                   \
  X(hypot, 2, approximate, 48)                                                                  \
  X(sin, 1, approximate, 40)                                                                    \
  X(cos, 1, approximate, 40)                                                                    \
  X(tan, 1, approximate, 96)                                                                    \
  X(asin, 1, approximate, 64)                                                                   \
  X(acos, 1, approximate, 64)                                                                   \
  X(atan, 1, approximate, 96)                                                                   \
  X(atan2, 2, approximate, 96)                                                                  \
  X(sinh, 1, approximate, 96)                                                                   \
  X(cosh, 1, approximate, 96)                                                                   \
  X(tanh, 1, approximate, 26)                                                                   \
  X(asinh, 1, approximate, 128)                                                                 \
  X(acosh, 1, approximate, 128)                                                                 \
  X(atanh, 1, approximate, 96)                                                                  \
  X(erf, 1, approximate, 30)                                                                    \
  X(erfc, 1, approximate, 128)                                                                  \
  X(lgamma, 1, approximate, 128)                                                                \
  X(libm_log, 1, approximate, 128) /* with the C library's bits, which define randn's values */ \
  X(libm_cos, 1, approximate, 128)

#define RIDGELINE_ENUMERATOR(name, ...) name,
enum class Primitive : std::uint8_t { RIDGELINE_PRIMITIVES(RIDGELINE_ENUMERATOR) };

struct PrimitiveInfo {
  std::string_view name;
  std::size_t inputs;
  Typing typing;
  int cost;
};

#define RIDGELINE_INFO(name, inputs, typing, cost) {#name, inputs, Typing::typing, cost},
inline constexpr PrimitiveInfo primitive_table[] = {RIDGELINE_PRIMITIVES(RIDGELINE_INFO)};

constexpr const PrimitiveInfo& info(Primitive primitive) {
  return primitive_table[static_cast<std::size_t>(primitive)];
}

}  // namespace ridgeline::ir
