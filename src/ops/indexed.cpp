#include "ops/indexed.h"

#include <algorithm>
#include <numeric>

#include "core/promotion.h"
#include "ops/reshaping.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {

const TensorValue& integer_indices(const Call& call, std::string_view name) {
  const TensorValue& indices = call.tensor(name);
  if (indices.dtype != DType::int64 && indices.dtype != DType::int32 &&
      core::numel(indices.layout.sizes) > 0)
    fail<TypeError>("{} must be int32 or int64, but is {}", name, ridgeline::name(indices.dtype));
  return indices;
}

TensorValue index_vector(const Call& call) {
  const TensorValue& index = integer_indices(call, "index");
  if (index.layout.rank() > 1)
    fail<IndexError>("index must have one dimension, but has shape {}",
                     to_string(index.layout.sizes));
  return at_least_1d(index);
}

TensorValue part_under(const TensorValue& index, TensorValue tensor, std::string_view name,
                       std::optional<std::int64_t> whole_dim) {
  Dims sizes = index.layout.sizes;
  const Dims& own = tensor.layout.sizes;
  if (whole_dim && sizes.size() == own.size()) sizes[*whole_dim] = own[*whole_dim];
  if (!std::ranges::equal(sizes, own, std::less_equal<>()))
    fail<ValueError>("index has shape {}, which does not lie within that of {}, {}",
                     to_string(index.layout.sizes), name, to_string(own));
  tensor.layout.sizes = sizes;
  return tensor;
}

namespace {

/// Checks each distinct index, and stores it as `dtype`.
TensorValue check_into(Call& call, const TensorValue& indices, std::int64_t size, Negative negative,
                       DType dtype) {
  if (size == 0 && core::numel(indices.layout.sizes) > 0)
    fail<IndexError>("every index is out of range for size 0");
  // An index that is broadcast is checked once.
  const TensorValue distinct = without_repeats(indices);
  const TensorValue result =
      call.allocate(layout_like(distinct.layout, MemoryFormat::preserve), dtype);
  StatementBuilder statement = call.loop(distinct.layout.sizes);
  const bool wraps = negative == Negative::from_end;
  const Element index =
      statement.read(distinct, DType::int64).checked_index(wraps ? -size : 0, size);
  statement.write(
      result,
      wraps ? select(index < 0, index + statement.read(Number{size}, DType::int64), index) : index);
  return result;
}

}  // namespace

TensorValue checked_indices(Call& call, const TensorValue& indices, std::int64_t size,
                            Negative negative) {
  return expanded(check_into(call, indices, size, negative, DType::int64), indices.layout.sizes);
}

TensorValue checked_beforehand(Call& call, const TensorValue& indices, std::int64_t size,
                               Negative negative) {
  if (negative == Negative::from_end || indices.dtype != DType::int64)
    return checked_indices(call, indices, size, negative);
  // A statement must write something, and nothing reads these bytes.
  check_into(call, indices, size, negative, DType::uint8);
  return indices;
}

IndexedTensor along(const TensorValue& tensor, std::int64_t dim) {
  IndexedTensor indexed{tensor, tensor.layout.sizes[dim], tensor.layout.strides[dim]};
  indexed.first.layout.sizes[dim] = 1;
  indexed.first.layout.strides[dim] = 0;
  return indexed;
}

TensorValue gather(Call& call, const IndexedTensor& source, const TensorValue& indices,
                   Layout layout) {
  TensorValue result = call.allocate(std::move(layout), source.first.dtype);
  StatementBuilder statement = call.loop(result.layout.sizes);
  statement.write(result, statement.gather(source, statement.read(indices, DType::int64)));
  return result;
}

Scatter Scatter::along(const TensorValue& target, std::int64_t dim, const TensorValue& indices,
                       const Value& values) {
  Dims sizes = target.layout.sizes;
  sizes[dim] = indices.layout.sizes[dim];
  const auto arranged = [&](const TensorValue& it) { return moved_last(expanded(it, sizes), dim); };
  IndexedTensor indexed = ops::along(target, dim);
  indexed.first = moved_last(indexed.first, dim);
  return {arranged(indices).layout.sizes, indexed, arranged(indices),
          values.is_tensor() ? arranged(values.tensor()) : values};
}

void Scatter::run(Call& call, std::optional<Reduction> reduction, Merging merging) const {
  if (core::numel(sizes) == 0 || target.size == 0) return;
  const DType dtype = target.first.dtype;
  const bool follows_values = merging == Merging::in_values_dtype;
  const DType wide =
      reduction ? core::compute_dtype(follows_values ? values.tensor().dtype : dtype) : dtype;
  const auto merge_into = [&](const IndexedTensor& to) {
    StatementBuilder statement = call.loop(sizes);
    const Element index = statement.read(indices, DType::int64);
    statement.scatter(to, index, statement.read(values, wide), reduction);
  };
  if (wide == dtype || follows_values) return merge_into(target);

  const TensorValue whole{target.first.buffer, dtype,
                          call.program().buffers[target.first.buffer].layout};
  const TensorValue widened = call.allocate(whole.layout, wide);
  const IndexedTensor stand_in{with_layout(widened, target.first.layout), target.size,
                               target.stride};
  // An element costs several times as much by its index as in a dense copy. The bits are the same.
  constexpr std::int64_t cost_by_index = 4;
  const auto convert = [&](const TensorValue& all_to, const IndexedTensor& to,
                           const TensorValue& all_from, const IndexedTensor& from) {
    if (core::numel(sizes) >= core::numel(whole.layout.sizes) / cost_by_index) {
      call.assign(all_to, all_from);
      return;
    }
    StatementBuilder statement = call.loop(sizes);
    const Element index = statement.read(indices, DType::int64);
    statement.scatter(to, index, statement.gather(from, index), std::nullopt);
  };
  convert(widened, stand_in, whole, target);
  merge_into(stand_in);
  convert(whole, target, widened, stand_in);
}

TensorValue copy_for_update(Call& call, const TensorValue& input, Value& values) {
  if (values.is_tensor() && call.may_share_memory(values.tensor(), input)) {
    const TensorValue distinct = without_repeats(values.tensor());
    values = expanded(call.clone(distinct), values.tensor().layout.sizes);
  }
  return call.clone(input);
}

AdvancedIndex::AdvancedIndex(Call& call, const TensorValue& input, std::span<const Value> items)
    : call_(call) {
  const Dims& whole = input.layout.sizes;
  if (items.size() > whole.size())
    fail<IndexError>("{} indices are too many for {} dimensions", items.size(), whole.size());
  for (std::int64_t d = 0; d < std::ssize(items); ++d) {
    if (items[d].is_none()) continue;
    if (!items[d].is_tensor())
      fail<TypeError>("an index must be a Tensor or None, but is {}", describe(items[d].kind()));
    const TensorValue& index = given_.emplace_back(items[d].tensor());
    if (index.dtype == DType::bool_ || index.dtype == DType::uint8) {
      fail<IndexError>(
          "the size of what a mask selects depends on data; choose elements with where(condition, "
          "a, b)");
    }
    if (index.dtype != DType::int64 && index.dtype != DType::int32)
      fail<IndexError>("an index must be int32 or int64, but is {}", name(index.dtype));
    indexed_dims_.push_back(d);
    try {
      shape_ = broadcast_sizes(shape_, index.layout.sizes);
    } catch (const ValueError& error) {
      fail<IndexError>("the indices' {}", error.what());
    }
  }
  if (given_.empty()) fail<IndexError>("there must be at least one index");
  const bool are_adjacent =
      indexed_dims_.back() - indexed_dims_.front() + 1 == std::ssize(indexed_dims_);
  place_ = are_adjacent ? indexed_dims_.front() : 0;
  sizes_ = kept_part(input.layout).sizes;
  std::ranges::copy(shape_, sizes_.begin() + place_);
  core::check_sizes(sizes_);
  if (core::numel(shape_) == 0) return;
  for (std::size_t i = 0; i < given_.size(); ++i)
    checked_.push_back(
        checked_indices(call, given_[i], whole[indexed_dims_[i]], Negative::from_end));
}

Layout AdvancedIndex::kept_part(const Layout& layout) const {
  Layout kept{{}, {}, layout.offset};
  for (std::int64_t d = 0; d < layout.rank(); ++d) {
    if (std::ranges::binary_search(indexed_dims_, d)) continue;
    kept.sizes.push_back(layout.sizes[d]);
    kept.strides.push_back(layout.strides[d]);
  }
  kept.sizes.insert(kept.sizes.begin() + place_, shape_.size(), 1);
  kept.strides.insert(kept.strides.begin() + place_, shape_.size(), 0);
  return kept;
}

TensorValue AdvancedIndex::placed(TensorValue index) const {
  const std::size_t rank = index.layout.sizes.size() + sizes_.size() - place_ - shape_.size();
  index.layout.sizes.resize(rank, 1);
  index.layout.strides.resize(rank, 0);
  return index;
}

std::pair<IndexedTensor, TensorValue> AdvancedIndex::flattened(const TensorValue& tensor) {
  const Layout& layout = tensor.layout;
  IndexedTensor indexed{with_layout(tensor, kept_part(layout)), layout.sizes[indexed_dims_[0]],
                        layout.strides[indexed_dims_[0]]};
  if (checked_.size() == 1) return {indexed, placed(checked_[0])};

  // Several indices become one, which counts the largest step that all their strides share.
  Dims sizes;
  Dims strides;
  std::int64_t step = 0;
  for (const std::int64_t d : indexed_dims_) {
    sizes.push_back(layout.sizes[d]);
    strides.push_back(layout.sizes[d] == 1 ? 0 : layout.strides[d]);
    step = std::gcd(step, strides.back());
  }
  indexed.stride = std::max<std::int64_t>(step, 1);
  const core::Extent reach = core::extent(sizes, strides);
  indexed.first.layout.offset += reach.begin;
  indexed.size = (reach.end - 1 - reach.begin) / indexed.stride + 1;

  const TensorValue joined = call_.allocate(core::contiguous_layout(shape_), DType::int64);
  StatementBuilder statement = call_.loop(shape_);
  const auto number = [&](std::int64_t elements) {
    return statement.read(Number{elements / indexed.stride}, DType::int64);
  };
  Element sum = number(-reach.begin);
  Element signs = sum.constant(0);
  for (std::size_t i = 0; i < checked_.size(); ++i) {
    const Element index = statement.read(checked_[i], DType::int64);
    sum = sum + index * number(strides[i]);
    signs = signs | index;
  }
  // A GPU goes on after a failed check, whose negative result must not add up to a valid index.
  statement.write(joined, select(signs < 0, -1, sum));
  return {indexed, placed(joined)};
}

TensorValue AdvancedIndex::read(const TensorValue& input) {
  std::vector<Layout> operands{
      expanded(with_layout(input, kept_part(input.layout)), sizes_).layout};
  for (const TensorValue& index : given_) operands.push_back(placed(index).layout);
  Layout layout = pointwise_layout(operands);
  if (core::numel(sizes_) == 0) return call_.allocate(std::move(layout), input.dtype);
  const auto [source, indices] = flattened(input);
  return gather(call_, source, indices, std::move(layout));
}

Scatter AdvancedIndex::write(const TensorValue& target, const Value& values) {
  if (core::numel(sizes_) == 0) return {{0}, {target, 0, 0}, target, values};
  auto [indexed, indices] = flattened(target);
  // The indices' dimensions become the last one. The target does not move along them.
  const auto arranged = [&](TensorValue it) {
    it = expanded(it, sizes_);
    for (std::size_t i = 0; i < shape_.size(); ++i) it = moved_last(it, place_);
    return flatten_last(call_, it, std::ssize(shape_));
  };
  indexed.first = arranged(indexed.first);
  return {indexed.first.layout.sizes, indexed, arranged(indices),
          values.is_tensor() ? arranged(values.tensor()) : values};
}

}  // namespace ridgeline::ops
