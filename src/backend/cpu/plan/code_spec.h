// All that a compiled function depends on, which makes it the key of the code cache.
#pragma once

#include <array>

#include "ir/body.h"

namespace ridgeline::cpu {

inline constexpr int cache_line_bytes = 64;
inline constexpr int page_bytes = 4096;
/// Shuffles are cheap within this many bytes of a vector, on every processor.
inline constexpr int shuffle_bytes = 16;

/// An operand's stride from one column to the next, if the code is specialised for it.
// clang-format off
enum class StrideKind : std::uint8_t {
  unit, fixed, reversed, by2, by3, by4, by5, by6, by7, by8, back2, back3, back4, any
};
// clang-format on

/// For every kind but `any`.
inline constexpr std::array<std::int64_t, 13> strides_in_elements = {1, 0, -1, 2,  3,  4, 5,
                                                                     6, 7, 8,  -2, -3, -4};
constexpr std::int64_t stride_in_elements(StrideKind kind) {
  return strides_in_elements.at(static_cast<std::size_t>(kind));
}

/// The kinds of function. Each runs two loops, over rows and columns, with vectors along the
/// columns.
namespace nest {

// clang-format off
/// Runs the body at every element.
struct Pointwise { auto operator<=>(const Pointwise&) const = default; };
/// Reduces each row, with one partial result in each lane. `batch` is that of ir::Reduced.
struct ReduceRows { int batch; auto operator<=>(const ReduceRows&) const = default; };
/// Reduces each column, with one column in each lane.
struct ReduceColumns { int batch; auto operator<=>(const ReduceColumns&) const = default; };
/// Scans each column, in the same way.
struct ScanColumns { auto operator<=>(const ScanColumns&) const = default; };
// clang-format on

// The rest have no body. They copy operand 1 to operand 0, which is dense along the columns.

/// The source is dense along the rows. It goes in squares of `side` elements.
struct Transpose {
  enum class Order : std::uint8_t {
    rows,       ///< the target is written in long runs
    columns,    ///< the source is read in long runs
    diagonals,  ///< neither operand stays in the same sets of a cache from one step to the next
  };
  int side;
  int rows;  ///< that one load reads: `side`, or a multiple of it
  Order order = Order::rows;
  bool prefetches = false;  ///< for each load, the same place in the next tile
  auto operator<=>(const Transpose&) const = default;
};
/// The source is dense along the rows, and the target's few columns leave no gap between its rows.
struct Interleave {
  int columns;
  auto operator<=>(const Interleave&) const = default;
};
/// The same target, from elements that lie at small strides.
struct Pack {
  int columns;
  int row_stride;
  int column_stride;
  auto operator<=>(const Pack&) const = default;
};

/// The source is dense along the columns too. The target's whole cache lines are streamed.
struct Drain {
  auto operator<=>(const Drain&) const = default;
};

}  // namespace nest

/// What compiled code should prefetch of the next tile, and how far it has got in a list of its
/// lines.
struct PrefetchCursor {
  /// The code tests for the end only after this many, so the list must have as many more.
  static constexpr int most_at_once = 32;

  const std::uintptr_t* next = nullptr;
  const std::uintptr_t* end = nullptr;
  std::uintptr_t to_next_tile = 0;  ///< in bytes, for the source of a transpose
};

/// Sizes, and the strides that it does not fix, are the function's arguments.
struct CodeSpec {
  struct Operand {
    DType dtype;
    StrideKind stride_kind;
    auto operator<=>(const Operand&) const = default;
  };

  std::variant<nest::Pointwise, nest::ReduceRows, nest::ReduceColumns, nest::ScanColumns,
               nest::Transpose, nest::Interleave, nest::Pack, nest::Drain>
      kind{};
  int lanes = 1;           ///< elements in a vector
  int unroll = 1;          ///< vectors in one iteration of the main loop
  int row_vectors = 0;     ///< if not 0, every row takes this many vectors, and has no loop
  int prefetch_bytes = 0;  ///< how far ahead dense inputs are prefetched; 0 for not at all
  int prefetch_rows = 0;   ///< if not 0, they are prefetched this many rows ahead instead
  int queued_bytes = 0;    ///< how much is prefetched from the queue for each cache line written
  bool prefetches_indexed = false;  ///< rows that are reached by index are prefetched
  bool has_narrow_rows = true;      ///< a row may be shorter than a vector
  bool whole_rows = false;          ///< rows are long enough for `memmove` or `memset`
  bool streaming = false;           ///< stores are non-temporal, and so bypass the caches
  bool idempotent = true;           ///< the last vector of a row may compute some elements again
  std::vector<Operand> operands{};
  ir::Body body{};

  /// Whether the address of a PrefetchCursor follows those of the operands.
  bool takes_cursor() const {
    const auto* const transpose = std::get_if<nest::Transpose>(&kind);
    return queued_bytes > 0 || (transpose != nullptr && transpose->prefetches);
  }

  auto operator<=>(const CodeSpec&) const = default;
};

}  // namespace ridgeline::cpu
