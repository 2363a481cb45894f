// Philox4x32 (Salmon, Moraes, Dror and Shaw, 2011), and the dropout draws that are defined on it.
#pragma once

#include <array>
#include <cstdint>

namespace ridgeline::core {

inline constexpr int philox_rounds = 7;
inline constexpr std::array<std::uint32_t, 2> philox_multipliers = {0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<std::uint32_t, 2> philox_key_steps = {0x9E3779B9, 0xBB67AE85};

/// The counter is (low half of `index`, high half, `stream`, 0). Dropout owns stream 0.
constexpr std::array<std::uint32_t, 4> philox(std::uint64_t seed, std::uint64_t index,
                                              std::uint32_t stream) {
  const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  std::array<std::uint32_t, 4> words{low(index), low(index >> 32), stream, 0};
  std::array<std::uint32_t, 2> key{low(seed), low(seed >> 32)};
  for (int round = 0; round < philox_rounds; ++round) {
    const std::uint64_t first = std::uint64_t{philox_multipliers[0]} * words[0];
    const std::uint64_t second = std::uint64_t{philox_multipliers[1]} * words[2];
    words = {low(second >> 32) ^ words[1] ^ key[0], low(second),
             low(first >> 32) ^ words[3] ^ key[1], low(first)};
    key = {key[0] + philox_key_steps[0], key[1] + philox_key_steps[1]};
  }
  return words;
}

/// Apart from dropout's stream, so that values and masks from one seed are independent.
inline constexpr std::uint32_t factory_stream = 1;

/// The 128 bits, low half first, from which `rand` and its kin make the value at `position`.
constexpr std::array<std::uint64_t, 2> random_bits(std::uint64_t seed, std::uint64_t position) {
  const std::array<std::uint32_t, 4> words = philox(seed, position, factory_stream);
  return {std::uint64_t{words[1]} << 32 | words[0], std::uint64_t{words[3]} << 32 | words[2]};
}

/// The 16-bit draw at `position` of a seed's stream. This mapping never changes.
constexpr std::uint16_t dropout_draw(std::uint64_t seed, std::uint64_t position) {
  const std::uint32_t word = philox(seed, position / 8, 0)[position % 8 / 2];
  return static_cast<std::uint16_t>(word >> (position % 2 * 16));
}

}  // namespace ridgeline::core
