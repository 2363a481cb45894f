#include "ir/combiner.h"

#include <limits>

#include "core/promotion.h"

namespace ridgeline::ir {
namespace {

using enum Primitive;

/// Its parameters are its first instructions.
Combiner::Function function_of(std::size_t parameter_count, DType dtype) {
  Combiner::Function function;
  for (std::size_t i = 0; i < parameter_count; ++i)
    function.body.push_back({inst::Parameter{i}, dtype});
  return function;
}

std::int32_t append(Combiner::Function& function, Primitive primitive, Inputs inputs) {
  const DType dtype =
      primitive == equal || primitive == less ? DType::bool_ : function.body.front().dtype;
  function.body.push_back({inst::Apply{primitive}, dtype, inputs});
  return static_cast<std::int32_t>(function.body.size() - 1);
}

Combiner plain(Primitive primitive, Scalar identity, DType dtype) {
  Combiner::Function pair = function_of(2, dtype);
  pair.results = {append(pair, primitive, {0, 1})};
  return {identity, pair, {function_of(1, dtype).body, {0}}, pair};
}

/// Knuth's two-sum finds the rounding error of each addition, and the state carries their total.
Combiner compensated_sum(DType dtype) {
  enum : std::int32_t { sum, error, value };
  Combiner::Function update = function_of(3, dtype);
  const std::int32_t next = append(update, add, {sum, value});
  const std::int32_t taken = append(update, subtract, {next, sum});
  const std::int32_t lost_of_sum =
      append(update, subtract, {sum, append(update, subtract, {next, taken})});
  const std::int32_t lost =
      append(update, add, {lost_of_sum, append(update, subtract, {value, taken})});
  update.results = {next, append(update, add, {error, lost})};

  // The error of an infinite sum is NaN, and is left out.
  Combiner::Function finish = function_of(2, dtype);
  finish.results = {
      append(finish, select,
             {append(finish, equal, {error, error}), append(finish, add, {sum, error}), sum})};
  return {0, update, finish, plain(add, 0, dtype).merge};
}

/// log(exp(a) + exp(b)). The gap between two equal infinities is NaN, and the result is either.
Combiner log_sum_exp(DType dtype) {
  Combiner::Function pair = function_of(2, dtype);
  const std::int32_t high = append(pair, maximum, {0, 1});
  const std::int32_t gap = append(pair, subtract, {append(pair, minimum, {0, 1}), high});
  const std::int32_t excess = append(pair, Primitive::log1p, {append(pair, Primitive::exp, {gap})});
  pair.results = {append(
      pair, select, {append(pair, equal, {gap, gap}), append(pair, add, {high, excess}), high})};
  return {-std::numeric_limits<double>::infinity(), pair, {function_of(1, dtype).body, {0}}, pair};
}

Scalar extreme(DType dtype, bool highest) {
  if (is_floating_point(dtype)) return (highest ? 1 : -1) * std::numeric_limits<double>::infinity();
  return highest ? core::highest(dtype) : core::is_signed(dtype) ? -core::highest(dtype) - 1 : 0;
}

Combiner peak(DType dtype) {
  Combiner::Function pair = function_of(2, dtype);
  pair.results = {append(pair, select, {append(pair, less, {0, 1}), 1, 0})};
  Combiner::Function finish = function_of(1, dtype);
  const std::int32_t is_zero = append(finish, equal, {0, append(finish, negate, {0})});
  const std::int32_t negative = append(finish, negate, {append(finish, Primitive::abs, {0})});
  finish.results = {append(finish, select, {is_zero, negative, 0})};
  return {extreme(dtype, false), pair, finish, pair};
}

}  // namespace

Combiner combiner_for(Reduction reduction, DType dtype) {
  // clang-format off
  switch (reduction) {
    case Reduction::sum: return plain(add, 0, dtype);
    case Reduction::signed_sum: return plain(add, -0.0, dtype);
    case Reduction::compensated_sum: return compensated_sum(dtype);
    case Reduction::product: return plain(multiply, 1, dtype);
    case Reduction::minimum: return plain(minimum, extreme(dtype, true), dtype);
    case Reduction::maximum: return plain(maximum, extreme(dtype, false), dtype);
    case Reduction::peak: return peak(dtype);
    case Reduction::log_sum_exp: return log_sum_exp(dtype);
  }
  // clang-format on
  __builtin_unreachable();
}

}  // namespace ridgeline::ir
