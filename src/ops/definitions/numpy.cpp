// The parts of NumPy's meaning that PyTorch's operators cannot spell.
//
// A result's order in memory is one: it decides whether a later `reshape` is a view or a copy.

#include <cstdlib>

#include "ir/combiner.h"
#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

/// Whether dimension `a` belongs inside `b`, or nothing if no operand moves along both. Where the
/// operands disagree, the answer is no, which keeps row-major order.
std::optional<bool> goes_inside(std::span<const Dims> strides, std::int64_t a, std::int64_t b) {
  std::optional<bool> verdict;
  for (const Dims& operand : strides) {
    if (operand[a] == 0 || operand[b] == 0) continue;
    verdict = verdict.value_or(true) && std::abs(operand[a]) < std::abs(operand[b]);
  }
  return verdict;
}

/// The order in which NumPy's iterator visits the operands, and so lays out what it allocates.
Dims iterator_order(std::span<const Dims> strides, std::size_t rank) {
  Dims order = core::row_major_order(rank);
  for (auto next = order.begin(); next != order.end(); ++next) {
    auto place = next;
    for (auto other = next; other != order.begin();) {
      const std::optional<bool> inside = goes_inside(strides, *next, *--other);
      if (inside == false) break;
      if (inside) place = other;
    }
    std::rotate(place, next, next + 1);
  }
  return order;
}

/// `value`, which is new, in the order that a ufunc or a reduction of `operands` gives its result.
/// Fusion removes the copy.
Value ordered(Call& call) {
  const TensorValue& value = call.tensor("value");
  const Dims& sizes = value.layout.sizes;
  std::vector<Dims> strides;
  for (const Value& operand : call["operands"].items()) {
    if (!operand.is_tensor()) continue;
    const Layout& layout = operand.tensor().layout;
    if (layout.rank() > value.layout.rank()) {
      fail<ValueError>("an operand has more dimensions than the result");
    }
    Dims& moves = strides.emplace_back(sizes.size() - layout.sizes.size(), 0);
    for (std::int64_t d = 0; d < layout.rank(); ++d) {
      moves.push_back(layout.sizes[d] == 1 ? 0 : layout.strides[d]);
    }
  }
  Layout layout{sizes, core::strides_in_order(sizes, iterator_order(strides, sizes.size()))};
  if (layout.strides == value.layout.strides) return value;
  return call.copy(value, std::move(layout), value.dtype);
}

/// What NumPy calls order "K", for a copy of one array. Unlike the iterator, it puts a dimension
/// that is broadcast innermost.
Layout kept_layout(const Layout& like) {
  Dims order = core::row_major_order(like.sizes.size());
  if (!core::is_contiguous(like.sizes, like.strides, MemoryFormat::contiguous)) {
    std::ranges::stable_sort(order, {}, [&](std::int64_t d) { return std::abs(like.strides[d]); });
  }
  return {like.sizes, core::strides_in_order(like.sizes, order)};
}

/// A float64 that reaches float16 by way of float32 is rounded twice, and NumPy rounds once. This
/// gives a float64 for which the two agree.
Element rounded_for_float16(Element x) {
  constexpr double least_normal = 0x1p-14;
  constexpr double beyond_largest = 0x1p17;
  // The last bit of this number is worth float16's smallest step.
  constexpr double shifter = 0x1p28;
  const Element subnormal = apply(Primitive::copysign, abs(x) + shifter - shifter, x);
  // Veltkamp's split keeps the leading 11 of 53 bits. It may break a tie either way, but every tie
  // is a float32, and those are left as they are.
  const Element scaled = x * (0x1p42 + 1);
  const Element normal = scaled - (scaled - x);
  const Element is_float32 = equal(x.to(DType::float32).to(DType::float64), x);
  return select((abs(x) < beyond_largest) & !is_float32,
                select(abs(x) < least_normal, subnormal, normal), x);
}

Value astype(Call& call) {
  const TensorValue& input = call.tensor("input");
  const DType dtype = call.dtype("dtype", input.dtype);
  if (input.dtype != DType::float64 || dtype != DType::float16) {
    return call.copy(input, kept_layout(input.layout), dtype);
  }
  return compute(call, call.allocate(kept_layout(input.layout), dtype), input.dtype,
                 rounded_for_float16, input);
}

/// Merges the elements along `dim` from first to last, in the dtype that computes. The result keeps
/// that dimension.
TensorValue reduce_in_turn(Call& call, const TensorValue& input, std::int64_t dim,
                           Reduction reduction) {
  const DType dtype = core::compute_dtype(input.dtype);
  Dims sizes = input.layout.sizes;
  sizes[dim] = 1;
  TensorValue result = call.allocate(in_order_of(input.layout, sizes), dtype);
  if (input.layout.sizes[dim] == 0)
    return call.assign(result, Number{ir::combiner_for(reduction, dtype).identity});
  const TensorValue rows = moved_last(input, dim);
  StatementBuilder statement = call.loop(rows.layout.sizes);
  statement.reduce(moved_last(result, dim), statement.read(rows, dtype), reduction, {1});
  return result;
}

/// The product of floats along the last dimension, from left to right. In any other order, a part
/// could overflow and then meet a zero.
Value ordered_product(Call& call) {
  const TensorValue& input = call.tensor("input");
  if (input.layout.rank() == 0) fail<ValueError>("needs a dimension");
  if (!is_floating_point(input.dtype))
    fail<TypeError>("needs floats, but was given {}", name(input.dtype));
  return reduce_in_turn(call, input, input.layout.rank() - 1, Reduction::product);
}

/// Whether NumPy adds the elements along `dim` from first to last, and they are so few that doing
/// the same loses little accuracy.
bool is_short_and_sequential(const Layout& layout, std::int64_t dim) {
  // From this length on, NumPy sums its innermost dimension in pairs.
  constexpr std::int64_t shortest_pairwise = 8;
  constexpr std::int64_t longest_sequential = 64;
  bool is_innermost = true;
  for (std::int64_t d = 0; d < layout.rank(); ++d) {
    is_innermost &= layout.sizes[d] == 1 || layout.strides[d] == 0 ||
                    std::abs(layout.strides[d]) >= std::abs(layout.strides[dim]);
  }
  return core::numel(layout.sizes) > 0 &&
         layout.sizes[dim] <= (is_innermost ? shortest_pairwise - 1 : longest_sequential);
}

/// The sum of floats along one dimension, which it keeps. A short one has NumPy's bits, since to
/// its author it is plain arithmetic: a distance from three squares decides ties.
Value sum_along(Call& call) {
  const TensorValue& input = call.tensor("input");
  const std::int64_t dim = core::existing_dim(call.integer("dim"), input.layout.rank());
  if (!is_short_and_sequential(input.layout, dim) || !is_floating_point(input.dtype) ||
      core::compute_dtype(input.dtype) != input.dtype) {
    return call.invoke("sum", {input, call["dim"], Number{true}});
  }
  return reduce_in_turn(call, input, dim, Reduction::sum);
}

/// The view that NumPy took of an array which had no elements yet. It stays within that array.
Value strided(Call& call) {
  const TensorValue& input = call.tensor("input");
  Layout layout{call.ints("size"), call.ints("stride"), call.integer("offset")};
  core::check_sizes(layout.sizes);
  if (layout.sizes.size() != layout.strides.size())
    fail<ValueError>("needs a stride for each size");
  const core::Extent whole = core::extent(input.layout.sizes, input.layout.strides);
  const core::Extent part = core::extent(layout.sizes, layout.strides);
  if (!core::is_dense(input.layout.sizes, input.layout.strides) ||
      layout.offset < whole.begin - part.begin || layout.offset > whole.end - part.end) {
    fail<ValueError>("the view reaches elements that the input lacks");
  }
  layout.offset += input.layout.offset;
  return with_layout(input, std::move(layout));
}

}  // namespace

extern const Definitions numpy_operators = {
    {"numpy::ordered(List operands, Tensor value)", "", is_internal, ordered},
    {"numpy::astype(Tensor input, DType dtype)", "", is_internal, astype},
    {"numpy::sum(Tensor input, Int dim)", "", is_internal, sum_along},
    {"numpy::prod(Tensor input)", "", is_internal, ordered_product},
    {"numpy::strided(Tensor input, Ints size, Ints stride, Int offset)", "", is_internal | is_view,
     strided},
};

}  // namespace ridgeline::ops
