#include "ops/padding.h"

#include <algorithm>

#include "ops/reshaping.h"

namespace ridgeline::ops {

void for_each_part(const TensorValue& result, const TensorValue& source,
                   std::span<const Segments> by_dim,
                   const std::function<void(const TensorValue&, const TensorValue&)>& visit) {
  if (by_dim.empty()) return visit(result, source);
  const std::int64_t dim = result.layout.rank() - std::ssize(by_dim);
  if (by_dim.front().empty()) return for_each_part(result, source, by_dim.subspan(1), visit);
  for (const auto& [to, count, from, step] : by_dim.front()) {
    if (count > 0)
      for_each_part(stepped(result, dim, to, count), stepped(source, dim, from, count, step),
                    by_dim.subspan(1), visit);
  }
}

TensorValue pad_with(Call& call, TensorValue input, Ints before, Layout layout,
                     const Value& filler) {
  TensorValue result = call.allocate(std::move(layout), input.dtype);
  std::vector<TensorValue> borders;
  TensorValue inside = result;
  for (std::int64_t d = 0; d < input.layout.rank(); ++d) {
    const std::int64_t size = inside.layout.sizes[d];
    const std::int64_t begin = std::clamp<std::int64_t>(before[d], 0, size);
    const std::int64_t end = std::clamp(before[d] + input.layout.sizes[d], begin, size);
    if (begin > 0) borders.push_back(stepped(inside, d, 0, begin));
    if (end < size) borders.push_back(stepped(inside, d, end, size - end));
    inside = stepped(inside, d, begin, end - begin);
    input = stepped(input, d, end > begin ? begin - before[d] : 0, end - begin);
  }
  call.assign(inside, input);
  for (const TensorValue& border : borders) call.assign(border, filler);
  return result;
}

}  // namespace ridgeline::ops
