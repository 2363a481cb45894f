// The operators that put tensors together.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

std::vector<TensorValue> tensors_in(const Value& list) {
  std::vector<TensorValue> tensors;
  for (const Value& item : list.items()) {
    if (!item.is_tensor())
      fail<TypeError>("the list must hold tensors, but holds {}", describe(item.kind()));
    tensors.push_back(item.tensor());
  }
  if (tensors.empty()) fail<ValueError>("the list of tensors is empty");
  return tensors;
}

/// Channels come last in the result if they do in every part.
MemoryFormat common_format(std::span<const TensorValue> parts) {
  for (const MemoryFormat format : {MemoryFormat::channels_last, MemoryFormat::channels_last_3d}) {
    const auto has_format = [&](const TensorValue& part) { return resembles(part.layout, format); };
    if (std::ranges::all_of(parts, has_format)) return format;
  }
  return MemoryFormat::contiguous;
}

Value concatenate(Call& call, std::vector<TensorValue> parts, std::int64_t dim) {
  DType dtype = parts.front().dtype;
  for (const TensorValue& part : parts) dtype = core::promote(dtype, part.dtype);
  const MemoryFormat format = common_format(parts);
  // PyTorch lets a tensor of shape [0] stand beside any other.
  std::erase_if(parts, [](const TensorValue& part) { return part.layout.sizes == Dims{0}; });
  if (parts.empty()) return call.allocate(core::contiguous_layout({0}), dtype);

  const Dims& first = parts.front().layout.sizes;
  if (first.empty()) fail<ValueError>("0-dim tensors cannot be concatenated");
  dim = core::existing_dim(dim, std::ssize(first));
  Dims sizes = first;
  sizes[dim] = 0;
  for (const TensorValue& part : parts) {
    Dims others = part.layout.sizes;
    if (others.size() == sizes.size()) others[dim] = sizes[dim];
    if (others != sizes) {
      fail<ValueError>("shapes {} and {} differ in other than dimension {}", to_string(first),
                       to_string(part.layout.sizes), dim);
    }
    if (__builtin_add_overflow(sizes[dim], part.layout.sizes[dim], &sizes[dim]))
      fail<ValueError>("the result is too large");
  }
  core::check_sizes(sizes);
  TensorValue result = call.allocate({sizes, core::dense_strides(sizes, format)}, dtype);
  std::int64_t begin = 0;
  for (const TensorValue& part : parts) {
    const std::int64_t end = begin + part.layout.sizes[dim];
    call.assign(with_layout(result, core::slice(result.layout, dim, begin, end, 1)), part);
    begin = end;
  }
  return result;
}

Value cat(Call& call) {
  return concatenate(call, tensors_in(call["tensors"]), call.integer("dim"));
}

Value stack(Call& call) {
  std::vector<TensorValue> parts = tensors_in(call["tensors"]);
  const Dims first = parts.front().layout.sizes;
  for (TensorValue& part : parts) {
    if (part.layout.sizes != first) {
      fail<ValueError>("shapes {} and {} differ", to_string(first), to_string(part.layout.sizes));
    }
    part.layout = core::unsqueeze(part.layout, call.integer("dim"));
  }
  return concatenate(call, std::move(parts), call.integer("dim"));
}

Value broadcast_tensors(Call& call) {
  if (call["tensors"].items().empty()) return call["tensors"];
  Dims sizes;
  for (const TensorValue& it : tensors_in(call["tensors"]))
    sizes = broadcast_sizes(sizes, it.layout.sizes);
  std::vector<Value> views;
  for (const Value& item : call["tensors"].items())
    views.push_back(call.invoke("expand", {item, make_list(sizes)}));
  return make_list(std::move(views));
}

}  // namespace

extern const Definitions join_operators = {
    {"cat|concat|concatenate(Tensors tensors, Int dim=0)",
     "the tensors end to end along one dimension", has_out, cat},
    {"stack(Tensors tensors, Int dim=0)", "the tensors side by side along a new dimension", has_out,
     stack},
    {"broadcast_tensors(List tensors)", "", is_internal, broadcast_tensors},
};

}  // namespace ridgeline::ops
