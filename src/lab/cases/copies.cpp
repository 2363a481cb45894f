#include "lab/cases/copies.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "core/layout.h"
#include "core/transfer.h"
#include "ridgeline/factories.h"
#include "ridgeline/threads.h"

namespace ridgeline::lab {
namespace {

constexpr std::int64_t line_bytes = 64;
constexpr std::int64_t page_bytes = 4096;

/// The memory of operands that overlap, and its place in a copy.
struct Region {
  Footprint source;
  const Tensor* operand;  ///< any of them
  std::int64_t offset = 0;
};

/// The first offset from `least` on that lies in its `period` as `address` does in its own.
std::int64_t placed_like(const void* address, std::int64_t least, std::int64_t period) {
  return least + ((reinterpret_cast<std::uintptr_t>(address) - least) % period);
}

std::int64_t distance(const void* from, const void* to) {
  return static_cast<const std::byte*>(to) - static_cast<const std::byte*>(from);
}

std::vector<Region> regions_of(Tensors operands) {
  std::vector<Region> separate;
  for (const Tensor& operand : operands) {
    if (operand.numel() > 0) separate.push_back({footprint_of(operand), &operand});
  }
  std::ranges::sort(separate, {}, [](const Region& region) { return region.source.begin; });
  std::vector<Region> regions;
  for (const Region& next : separate) {
    if (regions.empty() || !regions.back().source.overlaps(next.source)) regions.push_back(next);
    regions.back().source.end = std::max(regions.back().source.end, next.source.end);
  }
  return regions;
}

/// A tensor laid out as `like`, whose first element is at `offset` in `memory`.
Tensor view_at(const Tensor& like, const Tensor& memory, std::int64_t offset) {
  return from_blob(static_cast<std::byte*>(memory.data()) + offset, like.sizes(), like.dtype(),
                   {.strides = like.strides(),
                    .device = memory.device(),
                    .read_only = like.is_read_only(),
                    .release = [memory] {}});
}

Tensor relocate(const Tensor& operand, const std::vector<Region>& regions, const Tensor& memory,
                std::int64_t start) {
  for (const Region& region : regions) {
    if (!region.source.overlaps(footprint_of(operand))) continue;
    return view_at(operand, memory,
                   start + region.offset + distance(region.source.begin, operand.data()));
  }
  return core::on_device(operand, memory.device());  // It has no elements.
}

}  // namespace

Tensor aligned_bytes(std::int64_t count, std::int64_t alignment, Device device) {
  const Tensor block = empty({count + alignment}, DType::uint8, device);
  const std::int64_t start = -reinterpret_cast<std::uintptr_t>(block.data()) % alignment;
  return block.slice(0, start, start + count);
}

std::int64_t cold_copies(std::int64_t working_set_bytes, int threads,
                         const core::Machine& machine) {
  // Each copy brings handles and a closure through the cache, which outweigh tiny operands.
  constexpr std::int64_t least_bytes = 1024;
  const std::int64_t each = std::max(working_set_bytes, least_bytes);
  // Nor is a thread given less than that, so a small call reaches few of a server's caches.
  const auto sharers = static_cast<int>(std::min<std::int64_t>(threads, each / least_bytes));
  return std::min(3 * machine.last_level_bytes_for(sharers), machine.memory_bytes / 4) / each + 1;
}

std::vector<std::int64_t> rotation_order(std::int64_t working_set_bytes, CacheState cache) {
  std::vector<std::int64_t> order(
      cache == CacheState::cold ? cold_copies(working_set_bytes, get_num_threads()) : 1);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937());
  return order;
}

OperandCopies copy_operands(Tensors operands, std::int64_t count, std::int64_t margin,
                            Device device) {
  std::vector<Region> regions = regions_of(operands);
  // Places in a page decide which loads wait for unrelated stores, so a lone copy keeps them. Many
  // copies are packed more tightly.
  const std::int64_t period = count == 1 ? page_bytes : line_bytes;
  std::int64_t copy_bytes = core::round_up(margin, line_bytes);
  for (Region& region : regions) {
    region.offset = placed_like(region.source.begin, copy_bytes, period);
    copy_bytes = core::round_up(region.offset + region.source.bytes() + margin, line_bytes);
  }

  OperandCopies result{aligned_bytes(count * copy_bytes, period, device), {}};
  if (margin > 0) core::fill_bytes({result.memory}, margin_pattern, result.memory.numel());
  for (std::int64_t start = 0; count > 0; --count, start += copy_bytes) {
    for (const auto& [source, operand, offset] : regions) {
      core::copy_bytes({result.memory, start + offset},
                       {*operand, distance(operand->data(), source.begin)}, source.bytes());
    }
    auto& tensors = result.copies.emplace_back();
    for (const Tensor& operand : operands) {
      tensors.push_back(relocate(operand, regions, result.memory, start));
    }
  }
  return result;
}

std::vector<Tensor> host_copy(Tensors operands) { return copy_operands(operands, 1, 0).copies[0]; }

Tensor same_view_of(const Tensor& tensor, const Tensor& from, const Tensor& to) {
  if (tensor.numel() == 0) return core::on_device(tensor, to.device());
  return view_at(tensor, to, distance(from.data(), tensor.data()));
}

}  // namespace ridgeline::lab
