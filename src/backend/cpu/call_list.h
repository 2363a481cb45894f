// Several calls of one compiled function, made to look like one.
#pragma once

#include <array>
#include <span>

#include "backend/backend.h"

namespace ridgeline::cpu {

/// A small plan with more than two loops lists its calls beforehand. Walking the outer loops would
/// take some 100 ns, and the runtime could not call it directly.
struct CallList {
  static constexpr std::int64_t most_calls = 64;
  static constexpr std::size_t most_operands = 16;

  backend::DirectCall each;
  std::size_t operand_count;
  std::span<const std::uintptr_t> offsets;  ///< for each call, each operand's

  /// Makes `each` at every index of the outer loops, which have `trips`. `strides` has each
  /// operand's for each of them. Absent if that is too many calls or operands.
  static std::optional<backend::DirectCall> make(backend::DirectCall each, Ints trips, Ints strides,
                                                 core::ArenaAllocator allocator) {
    const std::int64_t calls = core::numel(trips);
    const std::size_t count = strides.size() / trips.size();
    if (calls > most_calls || count > most_operands) return std::nullopt;
    const std::span offsets(allocator.allocate_object<std::uintptr_t>(calls * count),
                            calls * count);
    std::ranges::fill(offsets, 0);
    for (std::int64_t call = 0; call < calls; ++call) {
      std::int64_t rest = call;
      for (std::size_t level = trips.size(); level-- > 0; rest /= trips[level]) {
        for (std::size_t k = 0; k < count; ++k)
          offsets[call * count + k] += rest % trips[level] * strides[level * count + k];
      }
    }
    const auto* const list = allocator.new_object<CallList>(CallList{each, count, offsets});
    return {{make_calls, reinterpret_cast<const std::int64_t*>(list), each.rows, each.columns}};
  }

 private:
  /// Is given the list in place of strides.
  static void make_calls(const std::uintptr_t* addresses, const std::int64_t* self,
                         std::uint64_t* words, std::int64_t rows, std::int64_t columns) {
    const CallList list = *reinterpret_cast<const CallList*>(self);
    std::array<std::uintptr_t, most_operands> moved;
    for (auto offset = list.offsets.begin(); offset != list.offsets.end();) {
      for (std::size_t k = 0; k < list.operand_count; ++k) {
        moved[k] = addresses[k] + *offset++;
        asm("");  // A vector load would wait for the scalar stores that have just filled
                  // `addresses`.
      }
      list.each.function(moved.data(), list.each.strides, words, rows, columns);
    }
  }
};

}  // namespace ridgeline::cpu
