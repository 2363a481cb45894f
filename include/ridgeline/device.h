// Where a tensor's memory lives.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ridgeline {

enum class DeviceType : std::uint8_t { cpu, cuda };

/// The CPU by default.
struct Device {
  DeviceType type = DeviceType::cpu;
  std::uint8_t index = 0;

  friend bool operator==(Device, Device) = default;
};

/// "cpu" or "cuda:0".
std::string name(Device device);

/// Reads "cpu", "cuda" or "cuda:N". A plain "cuda" is `cuda::current_device()`. Throws ValueError.
Device parse_device(std::string_view text);

/// Whether tensors can be made on `device`. The first question about a GPU starts its driver.
bool is_available(Device device);

}  // namespace ridgeline
