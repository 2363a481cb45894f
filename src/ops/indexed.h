// Reading and writing a tensor at indices that another tensor holds.
#pragma once

#include <optional>

#include "ops/call.h"

namespace ridgeline::ops {

/// Whether an index may count from the end.
enum class Negative : std::uint8_t { refused, from_end };

/// The argument of that name. Throws TypeError unless it is int32 or int64, or has no elements.
const TensorValue& integer_indices(const Call& call, std::string_view name);

/// The argument `index`, which may have one dimension or none, with one.
TensorValue index_vector(const Call& call);

/// The corner of `tensor` that has the shape of `index`, but for all of `whole_dim`. Throws
/// ValueError, with the tensor's name, if it is too small.
TensorValue part_under(const TensorValue& index, TensorValue tensor, std::string_view name,
                       std::optional<std::int64_t> whole_dim = {});

/// The indices as int64 in [0, size). The call fails with an IndexError for any other.
TensorValue checked_indices(Call& call, const TensorValue& indices, std::int64_t size,
                            Negative negative);

/// The same for a scatter that is usually in place, and so cannot check as it goes. Indices that
/// need no change are not copied.
TensorValue checked_beforehand(Call& call, const TensorValue& indices, std::int64_t size,
                               Negative negative);

/// The tensor with `dim` as its indexed dimension. That has size 1 among the others.
IndexedTensor along(const TensorValue& tensor, std::int64_t dim);

/// A new tensor of `layout`, to which `source.first` and the int64 `indices` broadcast.
TensorValue gather(Call& call, const IndexedTensor& source, const TensorValue& indices,
                   Layout layout);

/// Writes at indices, which take effect in order along the last dimension of `sizes`.
struct Scatter {
  /// `indices` broadcasts to the target in all dimensions but `dim`.
  static Scatter along(const TensorValue& target, std::int64_t dim, const TensorValue& indices,
                       const Value& values);

  enum class Merging : std::uint8_t {
    in_target_dtype,  ///< but a half type in float32, which is rounded once
    in_values_dtype,  ///< and converted to the target's after each value, as by NumPy's `at`
  };

  /// Stores the values, or merges them with the target's. The target must lie in a new tensor of
  /// the operator's.
  void run(Call& call, std::optional<Reduction> reduction,
           Merging merging = Merging::in_target_dtype) const;

  Dims sizes;
  IndexedTensor target;
  TensorValue indices;  ///< int64; one that is out of range writes nothing
  Value values;         ///< a tensor or a number
};

/// A new tensor that starts as `input`, for an operator to write into. Any of `values` that may
/// share the input's memory is first copied, which lets the writes happen in place later.
TensorValue copy_for_update(Call& call, const TensorValue& input, Value& values);

/// A list of index tensors and Nones, as in `input[:, rows, columns]`, resolved against a tensor.
class AdvancedIndex {
 public:
  /// Checks the indices, which must be integers. Only the layout of `input` counts.
  AdvancedIndex(Call& call, const TensorValue& input, std::span<const Value> items);

  /// Of the selection.
  const Dims& sizes() const { return sizes_; }
  TensorValue read(const TensorValue& input);
  /// `values` is a number, or broadcasts to `sizes()`.
  Scatter write(const TensorValue& target, const Value& values);

 private:
  /// The tensor over `sizes()`, with one indexed dimension, and the indices into that.
  std::pair<IndexedTensor, TensorValue> flattened(const TensorValue& tensor);
  /// The tensor's other dimensions, in their places among `sizes()`.
  Layout kept_part(const Layout& layout) const;
  /// An index in its place among `sizes()`.
  TensorValue placed(TensorValue index) const;

  Call& call_;
  Dims indexed_dims_;
  std::vector<TensorValue> given_;
  std::vector<TensorValue> checked_;
  Dims shape_;              ///< that the indices broadcast to
  std::int64_t place_ = 0;  ///< where that starts in `sizes_`
  Dims sizes_;
};

}  // namespace ridgeline::ops
