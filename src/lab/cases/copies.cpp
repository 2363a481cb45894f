#include "lab/cases/copies.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "core/layout.h"
#include "core/machine.h"
#include "ridgeline/factories.h"

namespace ridgeline::lab {
namespace {

constexpr std::int64_t line_bytes = 64;
constexpr int margin_pattern = 0xDB;

/// The memory of operands that overlap, and its place in a copy.
struct Region {
  Footprint source;
  std::int64_t offset = 0;
};

std::int64_t whole_lines(std::int64_t bytes) { return core::round_up(bytes, line_bytes); }

std::int64_t misalignment(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % line_bytes;
}

std::vector<Region> regions_of(Tensors operands) {
  std::vector<Footprint> footprints;
  for (const Tensor& operand : operands) {
    if (operand.numel() > 0) footprints.push_back(footprint_of(operand));
  }
  std::ranges::sort(footprints, {}, &Footprint::begin);
  std::vector<Region> regions;
  for (const Footprint footprint : footprints) {
    if (regions.empty() || !regions.back().source.overlaps(footprint))
      regions.push_back({footprint});
    regions.back().source.end = std::max(regions.back().source.end, footprint.end);
  }
  return regions;
}

Tensor relocate(const Tensor& operand, const std::vector<Region>& regions, std::byte* copy,
                const Tensor& owner) {
  const Footprint footprint = footprint_of(operand);
  for (const auto& [source, offset] : regions) {
    if (!source.overlaps(footprint)) continue;
    std::byte* origin = copy + offset + (static_cast<std::byte*>(operand.data()) - source.begin);
    return from_blob(
        origin, operand.sizes(), operand.dtype(),
        {.strides = operand.strides(), .read_only = operand.is_read_only(), .release = [owner] {}});
  }
  return operand;  // It has no elements.
}

}  // namespace

Tensor aligned_bytes(std::int64_t count, std::int64_t alignment) {
  const Tensor block = empty({count + alignment}, DType::uint8);
  const std::int64_t start = -reinterpret_cast<std::uintptr_t>(block.data()) % alignment;
  return block.slice(0, start, start + count);
}

std::vector<std::int64_t> rotation_order(std::int64_t working_set_bytes, CacheState cache) {
  const std::int64_t footprint =
      std::min(3 * core::machine().last_level_bytes, core::machine().memory_bytes / 16);
  // Each copy brings handles and a closure through the cache, which outweigh tiny operands.
  const std::int64_t each = std::max<std::int64_t>(working_set_bytes, 1024);
  std::vector<std::int64_t> order(cache == CacheState::cold ? footprint / each + 1 : 1);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937());
  return order;
}

OperandCopies copy_operands(Tensors operands, std::int64_t count, std::int64_t margin_bytes) {
  std::vector<Region> regions = regions_of(operands);
  std::int64_t copy_bytes = whole_lines(margin_bytes);
  for (Region& region : regions) {
    region.offset = copy_bytes + misalignment(region.source.begin);
    copy_bytes = whole_lines(region.offset + region.source.bytes() + margin_bytes);
  }

  OperandCopies result{.memory = aligned_bytes(count * copy_bytes, line_bytes), .copies = {}};
  auto* copy = static_cast<std::byte*>(result.memory.data());
  std::memset(copy, margin_pattern, result.memory.numel());
  for (; count > 0; --count, copy += copy_bytes) {
    for (const auto& [source, offset] : regions) {
      std::memcpy(copy + offset, source.begin, source.bytes());
    }
    auto& tensors = result.copies.emplace_back();
    for (const Tensor& operand : operands) {
      tensors.push_back(relocate(operand, regions, copy, result.memory));
    }
  }
  return result;
}

}  // namespace ridgeline::lab
