#include "backend/cuda/simulator/memory.h"

#include <fmt/format.h>

#include <cstring>
#include <new>

#include "backend/cuda/simulator/simulator.h"

namespace ridgeline::simulator {
namespace {

constexpr std::align_val_t alignment{256};

std::byte* on_host(std::uint64_t address) {
  return reinterpret_cast<std::byte*>(address & ~device_bit);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

std::uint64_t Memory::allocate(int device, std::size_t bytes) {
  if (bytes == 0) throw Misuse("an allocation of no bytes");
  if (bytes > memory_bytes - used_bytes_) return 0;
  void* const data = std::memset(operator new(bytes, alignment), 0xA5, bytes);
  const std::uint64_t address = reinterpret_cast<std::uint64_t>(data) | device_bit;
  ranges_[address] = {device, bytes};
  used_bytes_ += bytes;
  ++allocation_count_;
  return address;
}

void Memory::free(int device, std::uint64_t address) {
  const auto range = ranges_.find(address);
  if (range == ranges_.end() || range->second.device != device) {
    throw Misuse("a free of what is not allocated");
  }
  std::memset(on_host(address), 0x5A, range->second.bytes);
  operator delete(on_host(address), alignment);
  used_bytes_ -= range->second.bytes;
  --allocation_count_;
  ranges_.erase(range);
}

void Memory::map(int device, void* data, std::size_t bytes) {
  ranges_[reinterpret_cast<std::uint64_t>(data)] = {device, bytes};
}

std::byte* Memory::at(int device, std::uint64_t address, std::size_t bytes) const {
  const auto after = ranges_.upper_bound(address);
  const auto range = after == ranges_.begin() ? ranges_.end() : std::prev(after);
  if (range == ranges_.end() || range->second.device != device ||
      address - range->first + bytes > range->second.bytes) {
    throw Misuse(fmt::format("{} bytes at {:#x} are not GPU {}'s memory", bytes, address, device));
  }
  return on_host(address);
}

}  // namespace ridgeline::simulator
