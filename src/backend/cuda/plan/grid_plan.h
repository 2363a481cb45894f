// How a statement's domain is laid over a GPU's grid of threads.
//
// The domain is a set of *items*, numbered in row-major order over some outer dimensions. An item
// is a vector of neighbouring elements, a tile, or all the values along a dimension that is not
// parallel. Within an item, operands move by a column stride and a row stride.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backend/hardware.h"
#include "ir/program.h"

namespace ridgeline::cuda {

inline constexpr int threads_per_block = 256;
inline constexpr int widest_access_bytes = 16;

/// An operand's stride between a vector's lanes. With `unit`, a vector is one aligned access.
enum class StrideKind : std::uint8_t { unit, fixed, any };

/// All that a CUDA kernel depends on.
struct GridSpec {
  enum class Kind : std::uint8_t {
    flat,        ///< a thread takes `unroll` vectors
    transposed,  ///< a thread block takes a tile, by way of shared memory
    reduced,     ///< `partials` threads of one warp take an item
    ordered,     ///< a thread scans or scatters an item
  };
  struct Operand {
    DType dtype;

    StrideKind stride_kind = StrideKind::any;
    bool staged = false;  ///< loaded along the tile's rows, into shared memory
    bool indexed = false;
    auto operator<=>(const Operand&) const = default;
  };

  Kind kind = Kind::flat;
  int rank = 1;       ///< of the items; a transposed grid's last two dimensions count tiles
  bool wide = false;  ///< indices need 64 bits
  int lanes = 1;
  int unroll = 1;  ///< how many loads of each operand a thread starts before it computes
  int tile_rows = 0;
  int tile_columns = 0;
  std::size_t word_count = 0;
  std::vector<Operand> operands{};
  ir::Body body{};
  int partials = 1;  ///< of a reduction, each in a thread of its own

  auto operator<=>(const GridSpec&) const = default;

  int items_per_block() const {
    if (kind == Kind::flat) return threads_per_block * unroll;
    return kind == Kind::transposed ? 1 : threads_per_block / partials;
  }

  /// Elements from one column of a staged tile to the next. The padding spreads a row over the
  /// banks of shared memory.
  int staging_pitch(DType dtype) const {
    return tile_rows + static_cast<int>(std::max<std::int64_t>(1, 4 / itemsize(dtype)));
  }
};

/// The order of a CUDA kernel's parameters, which are all 64 bits wide.
struct GridParameters {
  std::size_t operands;
  std::size_t words;
  std::size_t rank;
  bool has_indexed;

  explicit GridParameters(const GridSpec& spec)
      : operands(spec.operands.size()),
        words(spec.word_count),
        rank(spec.rank),
        has_indexed(std::ranges::any_of(spec.operands, &GridSpec::Operand::indexed)) {}

  /// For a counted operand, its first count.
  std::size_t address(std::size_t operand) const { return operand; }
  /// Where a failed check stores a `FaultRecord`. Its word holds the code for that.
  std::size_t fault() const { return operands; }
  std::size_t word(std::size_t index) const { return operands + 1 + index; }
  std::size_t items() const { return word(words); }
  /// The number of columns: of a transposed domain, or of one reduction. In a flat grid of rank 1,
  /// it is the number of elements after the last whole vector.
  std::size_t columns() const { return items() + 1; }
  std::size_t rows() const { return items() + 2; }
  /// For any dimension but the first: its size, then the multiplier and shift that divide by it.
  std::size_t divisor(std::size_t dim) const { return items() + 3 * dim; }
  /// In elements. The column stride and the row stride follow those of the dimensions.
  std::size_t stride(std::size_t operand, std::size_t dim) const {
    return divisor(rank) + operand * (rank + 2) + dim;
  }
  /// The size of an operand's indexed dimension, and then its stride.
  std::size_t indexed(std::size_t operand) const { return stride(operands, 0) + 2 * operand; }
  std::size_t count() const { return indexed(has_indexed ? operands : 0); }
};

struct GridPlan {
  GridSpec spec;
  ir::Accesses operands{};  ///< the statement's, with their offsets at the first item
  Dims sizes{};             ///< of the simplified domain
  std::int64_t blocks = 1;
  std::vector<std::uint64_t> parameters{};  ///< addresses and words are left as 0
};

/// n / d is (the high half of n * multiplier, plus n) >> shift, for n below 2^(bits - 1).
struct Divisor {
  std::uint64_t multiplier;
  std::uint64_t shift;
};
Divisor make_divisor(std::uint64_t d, int bits);

/// Vectors have at most `max_lanes`, and then need each `unit` operand's address to be a multiple
/// of their size. Throws ValueError if the parameters would be too many for a CUDA kernel.
GridPlan plan_grid(const ir::Statement& statement, const backend::Hardware& hardware,
                   int max_lanes = widest_access_bytes);

}  // namespace ridgeline::cuda
