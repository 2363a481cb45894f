#include "passes/domain.h"

#include <algorithm>
#include <cstdlib>

#include "ir/queries.h"

namespace ridgeline::passes {

void simplify(ir::Domain& domain, ir::Accesses& accesses) {
  Dims& sizes = domain.sizes;
  const std::size_t rank = parallel_rank(domain);
  Dims order;
  for (std::size_t d = 0; d < rank; ++d) {
    if (sizes[d] == 1) continue;
    order.push_back(static_cast<std::int64_t>(d));
    if (accesses.front().strides[d] >= 0) continue;
    for (Access& access : accesses) {
      access.offset += (sizes[d] - 1) * access.strides[d] * access.unit();
      access.strides[d] = -access.strides[d];
    }
  }
  std::ranges::sort(order, std::greater<>(),
                    [&](std::int64_t d) { return accesses.front().strides[d]; });

  Dims merged_sizes;
  Dims innermost;  // Of each set of merged dimensions, whose stride the set takes.
  for (const std::int64_t d : order) {
    const auto walks_evenly = [&](const Access& access) {
      return access.strides[innermost.back()] == access.strides[d] * sizes[d];
    };
    if (!innermost.empty() && std::ranges::all_of(accesses, walks_evenly)) {
      merged_sizes.back() *= sizes[d];
      innermost.back() = d;
    } else {
      merged_sizes.push_back(sizes[d]);
      innermost.push_back(d);
    }
  }
  for (auto d = static_cast<std::int64_t>(rank); d < std::ssize(sizes); ++d) {
    merged_sizes.push_back(sizes[d]);
    innermost.push_back(d);
  }
  for (Access& access : accesses) {
    Dims strides;
    for (const std::int64_t d : innermost) strides.push_back(access.strides[d]);
    access.strides = strides;
  }
  sizes = merged_sizes;
}

IndexMap IndexMap::identity(std::size_t rank) {
  IndexMap map;
  map.start_.resize(rank, 0);
  for (std::size_t d = 0; d < rank; ++d) map.moves_.push_back({d, 1});
  return map;
}

std::variant<IndexMap, IndexMap::Split, IndexMap::Impossible> IndexMap::find(Ints reader_sizes,
                                                                             const Access& read,
                                                                             Ints writer_sizes,
                                                                             const Access& write) {
  const std::int64_t distance = read.offset - write.offset;
  if (read.unit() != write.unit() || distance < 0 || distance % write.unit() != 0)
    return Impossible{};

  IndexMap map;
  std::int64_t rest = distance / write.unit();
  for (const std::int64_t stride : write.strides) {
    map.start_.push_back(rest / stride);
    rest %= stride;
  }
  if (rest != 0) return Impossible{};

  Dims lowest = map.start_;
  Dims highest = map.start_;
  const ir::Indexed* const indexed = read.indexed();
  if (indexed != nullptr) map.indexed_size_ = indexed->size;
  for (std::size_t d = 0; d < reader_sizes.size() + (indexed != nullptr ? 1 : 0); ++d) {
    const bool is_index = d == reader_sizes.size();
    Move& move = is_index ? map.indexed_move_ : map.moves_.emplace_back();
    const std::int64_t size = is_index ? indexed->size : reader_sizes[d];
    const std::int64_t stride = is_index ? indexed->stride : read.strides[d];
    if (stride == 0 || size == 1) continue;
    const auto along = std::ranges::find_if(
        write.strides, [&](std::int64_t candidate) { return candidate <= std::abs(stride); });
    if (along == write.strides.end() || stride % *along != 0) return Impossible{};
    move = {static_cast<std::size_t>(along - write.strides.begin()), stride / *along};

    const std::int64_t room = writer_sizes[move.dim];
    const std::int64_t reach = move.step * (size - 1);
    if (std::abs(reach) >= room) {
      const std::int64_t inner = room / std::abs(move.step);
      if (room % move.step != 0 || inner < 2 || size % inner != 0) return Impossible{};
      return Split{d, inner};
    }
    (reach < 0 ? lowest : highest)[move.dim] += reach;
  }
  for (std::size_t d = 0; d < writer_sizes.size(); ++d) {
    if (lowest[d] < 0 || highest[d] >= writer_sizes[d]) return Impossible{};
  }
  return map;
}

bool IndexMap::can_apply(const Access& access) const {
  return std::holds_alternative<ir::Strided>(access.source) || indexed_move_.stride_in(access) == 0;
}

Access IndexMap::apply(const Access& access) const {
  Access result{access.source, access.offset};
  if (const std::int64_t stride = indexed_move_.stride_in(access); stride != 0)
    result.source = ir::Indexed{std::get<ir::Strided>(access.source), indexed_size_, stride};
  for (std::size_t d = 0; d < start_.size(); ++d) {
    result.offset += start_[d] * access.strides[d] * access.unit();
  }
  for (const Move& move : moves_) result.strides.push_back(move.stride_in(access));
  return result;
}

}  // namespace ridgeline::passes
