// The operators that give each element the merge of all those up to it, along one dimension.

#include "ir/combiner.h"
#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

/// A longer row is cut into chunks, which threads and lanes can share. It is then read twice. Only
/// its length decides, so a row has the same bits in any batch and layout.
constexpr std::int64_t longest_whole_row = 1 << 17;
/// No power of two, so that the chunks in one vector do not compete for one set of the cache.
constexpr std::int64_t chunk_length = 4000;

/// The chunks from `first` on as one more dimension, before the last.
TensorValue chunks_of(const TensorValue& rows, std::int64_t first, std::int64_t count,
                      std::int64_t length) {
  const std::int64_t last = rows.layout.rank() - 1;
  TensorValue chunks = stepped(rows, last, first * chunk_length, count, chunk_length);
  chunks.layout.sizes.push_back(length);
  chunks.layout.strides.push_back(rows.layout.strides[last]);
  return chunks;
}

/// A row-major result of `dtype`, to which the input is converted first. Floats are summed and
/// multiplied in float64, as in PyTorch.
TensorValue scan(Call& call, const TensorValue& input, Reduction reduction, DType dtype) {
  const bool selects = reduction == Reduction::minimum || reduction == Reduction::maximum;
  DType wide = is_floating_point(dtype) && !selects ? DType::float64 : core::compute_dtype(dtype);
  if (wide == DType::bool_) wide = selects ? DType::uint8 : DType::int64;
  const std::int64_t dim = core::wrap_dim(call.integer("dim"), input.layout.rank());
  TensorValue result = call.allocate(core::contiguous_layout(input.layout.sizes), dtype);
  const TensorValue from = moved_last(at_least_1d(input), dim);
  const TensorValue to = moved_last(at_least_1d(result), dim);
  const auto add_scan = [&](const TensorValue& target, const TensorValue& source, DType read_as,
                            const Value& before = {}) {
    StatementBuilder statement = call.loop(target.layout.sizes);
    const Element so_far = statement.scan(statement.read(source, read_as).to(wide), reduction);
    statement.write(target, before.is_none()
                                ? so_far
                                : merged(reduction, statement.read(before, wide), so_far));
  };
  const std::int64_t length = from.layout.sizes.back();
  // The product of a chunk could overflow where no product from the row's start does.
  if (length <= longest_whole_row || (reduction == Reduction::product && is_floating_point(wide))) {
    add_scan(to, from, dtype);
    return result;
  }

  // A chunk's total has the very bits of its own scan's end, so sums of positive values never fall.
  const std::int64_t count = length / chunk_length;
  const std::int64_t last = from.layout.rank() - 1;
  Dims sizes = from.layout.sizes;
  sizes.back() = count;
  const TensorValue totals = call.allocate(in_order_of(to.layout, sizes), wide);
  const TensorValue chunks = chunks_of(from, 0, count, chunk_length);
  StatementBuilder statement = call.loop(chunks.layout.sizes);
  const auto per_chunk = [](const TensorValue& it) {
    return with_layout(it, core::unsqueeze(it.layout, -1));
  };
  statement.reduce(per_chunk(totals), statement.read(chunks, dtype).to(wide), reduction, {1});

  sizes.back() = count + 1;
  const TensorValue starts = call.allocate(in_order_of(to.layout, sizes), wide);
  call.assign(stepped(starts, last, 0, 1), Number{ir::combiner_for(reduction, wide).identity});
  add_scan(stepped(starts, last, 1, count), totals, wide);
  add_scan(chunks_of(to, 0, count, chunk_length), chunks, dtype,
           per_chunk(stepped(starts, last, 0, count)));
  const std::int64_t rest = length % chunk_length;
  add_scan(chunks_of(to, count, 1, rest), chunks_of(from, count, 1, rest), dtype,
           per_chunk(stepped(starts, last, count, 1)));
  return result;
}

template <Reduction Which>
Value running_total(Call& call) {
  const TensorValue& input = call.tensor("input");
  return scan(call, input, Which,
              call.dtype("dtype", is_floating_point(input.dtype) ? input.dtype : DType::int64));
}

/// The index is that of the last element that equalled the extreme, or was NaN.
template <Reduction Which>
Value running_extreme(Call& call) {
  const TensorValue& input = call.tensor("input");
  const TensorValue best = scan(call, input, Which, input.dtype);
  const TensorValue candidates = call.allocate(best.layout, DType::int64);
  const TensorValue target = at_least_1d(candidates);
  StatementBuilder statement = call.loop(target.layout.sizes);
  const Element x = statement.read(input, core::compute_dtype(input.dtype));
  const Element is_best = equal(x, statement.read(best, x.dtype())) | is_nan(x);
  statement.write(
      target,
      select(is_best,
             statement.index_along(core::wrap_dim(call.integer("dim"), input.layout.rank())), 0));
  return make_list({best, scan(call, candidates, Reduction::maximum, DType::int64)});
}

/// NumPy starts from the first element and PyTorch from 0, which differ if that element is -0.
Value numpy_cumsum(Call& call) {
  const TensorValue& input = call.tensor("input");
  return scan(call, input, Reduction::signed_sum, promoted(call, input.dtype, only_floats));
}

Value logcumsumexp(Call& call) {
  const TensorValue& input = call.tensor("input");
  return scan(call, input, Reduction::log_sum_exp, promoted(call, input.dtype, only_floats));
}

}  // namespace

extern const Definitions scan_operators = {
    {"cumsum(Tensor input, Int dim, *, DType? dtype=None)",
     "the sum so far along one dimension; integers give int64", has_in_place,
     running_total<Reduction::sum>},
    {"cumprod(Tensor input, Int dim, *, DType? dtype=None)",
     "the product so far along one dimension; integers give int64", has_in_place,
     running_total<Reduction::product>},
    {"cummax(Tensor input, Int dim)", "the greatest so far along one dimension, and its last index",
     returns_pair, running_extreme<Reduction::maximum>},
    {"cummin(Tensor input, Int dim)", "the least so far along one dimension, and its last index",
     returns_pair, running_extreme<Reduction::minimum>},
    {"logcumsumexp(Tensor input, Int dim)", "log(cumsum(exp(input))), with no overflow on the way",
     0, logcumsumexp},
    {"numpy::cumsum(Tensor input, Int dim)", "", is_internal, numpy_cumsum},
};

}  // namespace ridgeline::ops
