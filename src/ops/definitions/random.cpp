// Random values inside a kernel. They have the bits that core/random.cpp gives for the same seed
// and offset: element i, in row-major order, is made from the 128 bits at the offset plus i.

#include <numbers>

#include "core/random.h"
#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

/// A result with the options of PyTorch's factories. It holds `value_of(statement, low, high)`, for
/// the two halves of each element's bits as uint64.
template <class ValueOf>
Value draw(Call& call, DType dtype, const ValueOf& value_of) {
  place_as_factory(call);
  const MemoryFormat format = call.memory_format("memory_format", MemoryFormat::preserve);
  const Layout layout = call.has("size") ? core::contiguous_layout(call.ints("size"))
                                         : layout_like(call.tensor("input").layout, format);
  const bool seeded = call.has("seed");
  if (!seeded && call.optional_integer("offset").value_or(0) != 0)
    fail<ValueError>("an offset needs a seed");
  std::uint64_t& generator_draws = call.program().generator_draws;
  const auto skip = static_cast<std::int64_t>(seeded ? 0 : generator_draws);
  if (!seeded) generator_draws += core::numel(layout.sizes);

  TensorValue result = call.allocate(layout, dtype);
  StatementBuilder statement = call.loop(layout.sizes);
  const Element seed = statement.read(
      seeded ? call.number("seed") : Number{{}, NumberProgram::seed_slot}, DType::uint64);
  const Number offset = seeded ? call.number("offset") : Number{{}, NumberProgram::offset_slot};
  const Element position =
      statement.position(core::dense_strides(layout.sizes), skip, offset).to(DType::uint64);
  const Element low = apply(Primitive::random_low, seed, position);
  statement.write(result, value_of(statement, low, apply(Primitive::random_high, seed, position)));
  return result;
}

DType dtype_or(Call& call, DType without_input) {
  return call.dtype("dtype", call.has("input") ? call.tensor("input").dtype : without_input);
}

Element shifted(Element word, int bits) { return apply(Primitive::shift_right, word, bits); }

/// In [0, 1), from the word's highest `bits`.
Element unit_interval(Element word, int bits) {
  const bool is_narrow = bits <= std::numeric_limits<float>::digits;
  const Element whole = shifted(word, 64 - bits).to(is_narrow ? DType::int32 : DType::int64);
  return whole.to(is_narrow ? DType::float32 : DType::float64) * std::ldexp(1, -bits);
}

Value uniform(Call& call) {
  const DType dtype = dtype_or(call, call.default_float());
  const int bits = core::random_precision(dtype);
  return draw(call, dtype,
              [&](StatementBuilder&, Element low, Element) { return unit_interval(low, bits); });
}

/// Box and Muller's transform.
Value normal(Call& call) {
  const DType dtype = dtype_or(call, call.default_float());
  const bool is_wide = core::random_precision(dtype) > std::numeric_limits<float>::digits;
  return draw(call, dtype, [&](StatementBuilder&, Element low, Element high) {
    const Element radius = sqrt(-2 * (1 - unit_interval(low, 53)).apply(Primitive::libm_log));
    const Element angle = 2 * std::numbers::pi * unit_interval(high, 53);
    return radius * angle.to(is_wide ? DType::float64 : DType::float32)
                        .apply(Primitive::libm_cos)
                        .to(DType::float64);
  });
}

/// The upper half of a 128-bit product, from those of 32-bit parts.
Element upper_product(Element a, Element b) {
  const auto lower = [](Element it) { return it & 0xffffffff; };
  const Element first = shifted(a, 32) * lower(b) + shifted(lower(a) * lower(b), 32);
  const Element second = lower(a) * shifted(b, 32) + lower(first);
  return shifted(a, 32) * shifted(b, 32) + shifted(first, 32) + shifted(second, 32);
}

Value integers(Call& call) {
  const DType dtype = dtype_or(call, DType::int64);
  const Number least = call.value_or("low", Number{0}).number();
  const Number end = call.number("high");
  core::check_random_range(least.value.to_int(), end.value.to_int(), dtype);
  const Number range = call.numbers().apply(Operation::random_range, least, end, dtype);
  return draw(call, dtype, [&](StatementBuilder& statement, Element low, Element high) {
    // The top of a 128-bit fraction times the range.
    const Element by = statement.read(range, DType::uint64);
    const Element middle = low * by;
    const Element carry = (middle + upper_product(high, by) < middle).to(DType::uint64);
    return (upper_product(low, by) + carry + statement.read(least, DType::uint64)).to(DType::int64);
  });
}

}  // namespace

// How the signatures end.
#define OPTIONS \
  "*, DType? dtype=None, Int? layout=None, Device? device=None, Bool? pin_memory=None, "
#define STREAM "Unsigned? seed=None, Unsigned offset=0)"
#define LIKE OPTIONS "MemoryFormat? memory_format=None, " STREAM

extern const Definitions random_operators = {
    {"rand_like(Tensor input, " LIKE, "uniform in [0, 1), laid out like input", 0, uniform},
    {"randn_like(Tensor input, " LIKE, "standard normal, laid out like input", 0, normal},
    // With more parameters, it would also take the next overload's arguments from TorchScript.
    {"randint_like(Tensor input, Int high, " OPTIONS "MemoryFormat? memory_format=None)",
     "uniform over the integers in [0, high), laid out like input", 0, integers},
    {"randint_like(Tensor input, Int low, Int high, " LIKE, "the same in [low, high)", 0, integers},
    {"rand(Sizes size, " OPTIONS STREAM, "", is_internal, uniform},
    {"randn(Sizes size, " OPTIONS STREAM, "", is_internal, normal},
    {"randint(Int high, Sizes size, " OPTIONS STREAM, "", is_internal, integers},
    {"randint(Int low, Int high, Sizes size, " OPTIONS STREAM, "", is_internal, integers},
};

}  // namespace ridgeline::ops
