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

  /// It is valid while the list lives.
  backend::DirectCall as_one_call() const {
    return {make_calls, reinterpret_cast<const std::int64_t*>(this), each.rows, each.columns};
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
