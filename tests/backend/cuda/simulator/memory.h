// The simulated GPUs' memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>

namespace ridgeline::simulator {

/// Something that a real driver or GPU would refuse, crash on or get wrong.
struct Misuse : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A GPU's address is that of the host memory behind it, with this bit set.
inline constexpr std::uint64_t device_bit = std::uint64_t{1} << 62;

class Memory {
 public:
  /// Full of garbage. 0 if there is no room.
  std::uint64_t allocate(int device, std::size_t bytes);
  void free(int device, std::uint64_t address);
  /// Lets kernels reach some of the host's memory.
  void map(int device, void* data, std::size_t bytes);

  /// Throws Misuse unless the range lies in one allocation of that device.
  std::byte* at(int device, std::uint64_t address, std::size_t bytes) const;

  std::int64_t allocation_count() const { return allocation_count_; }

 private:
  struct Range {
    int device;
    std::size_t bytes;
  };

  std::map<std::uint64_t, Range> ranges_;
  std::int64_t allocation_count_ = 0;
  std::size_t used_bytes_ = 0;
};

}  // namespace ridgeline::simulator
