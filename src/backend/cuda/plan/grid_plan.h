// How a statement's domain is laid over a GPU's grid of threads.
//
// The domain is a set of *items*, numbered in row-major order over some outer dimensions. An item
// is a vector of neighbouring elements, a tile, or all the values along a dimension that is not
// parallel. Within an item, operands move by a column stride and a row stride.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "backend/hardware.h"
#include "ir/program.h"

namespace ridgeline::cuda {

inline constexpr int warp_size = 32;
inline constexpr int widest_access_bytes = 16;
/// Under the 48 KiB of static shared memory that a thread block may have.
inline constexpr std::int64_t shared_bytes = 44 << 10;
/// Shared memory's banks hold this many bytes side by side.
inline constexpr int bank_row_bytes = 128;

/// An operand's stride between a vector's lanes. With `unit`, a vector is one aligned access.
enum class StrideKind : std::uint8_t { unit, fixed, any };

/// All that a CUDA kernel depends on.
struct GridSpec {
  enum class Kind : std::uint8_t {
    flat,        ///< a thread takes `unroll` vectors
    transposed,  ///< a thread block takes a tile, by way of shared memory
    rows,        ///< a team of threads takes a row through all the stages
    sequential,  ///< a thread reduces, scans or scatters along a whole dimension
  };
  struct Operand {
    DType dtype;
    StrideKind stride_kind = StrideKind::any;
    bool staged = false;  ///< loaded along the tile's rows, into shared memory
    bool indexed = false;
    bool in_registers = false;  ///< a row's temporary, with no address. These come last.
    auto operator<=>(const Operand&) const = default;
  };
  /// One statement. Only a grid of rows has several.
  struct Stage {
    ir::Body body;
    bool once_a_row = false;
    // For one that reduces.
    int batch = 1;           ///< how many of a partial result's values one thread may reduce alone
    std::size_t result = 0;  ///< the operand that it writes

    /// Null if it does not reduce.
    const ir::Instruction* reduce() const;
    /// Of the values that it reduces, and so of its batches.
    DType batch_dtype() const { return body[reduce()->inputs[0]].dtype; }
    bool loads(std::size_t operand) const;
    bool writes(std::size_t operand) const;
    /// Moves each operand to the position that this gives for its present one.
    void renumber(const std::function<std::size_t(std::size_t)>& position_of);
    auto operator<=>(const Stage&) const = default;
  };
  /// A staged operand's part of a tile lies in shared memory column by column.
  struct Tile {
    int rows = 0;
    int columns = 0;
    int lanes = 1;  ///< of a staged operand's loads, which run down the columns

    /// Padding spreads a warp's accesses over the banks. It is `elements` after every `columns`.
    struct Padding {
      int columns;
      int elements;
    };
    /// A bank's width follows each column, or several short ones of a narrow dtype.
    std::array<Padding, 2> padding(DType dtype) const {
      const auto size = static_cast<int>(itemsize(dtype));
      const int in_a_bank = std::max(1, 4 / size);
      return {
          {{std::clamp(bank_row_bytes / (rows * size), 1, in_a_bank), in_a_bank}, {warp_size, 4}}};
    }
    /// In elements.
    std::int64_t start_of(std::int64_t column, DType dtype) const {
      std::int64_t start = column * rows;
      for (const Padding it : padding(dtype)) start += column / it.columns * it.elements;
      return start;
    }
    std::int64_t bytes(DType dtype) const { return itemsize(dtype) * start_of(columns, dtype); }
    auto operator<=>(const Tile&) const = default;
  };
  /// How threads share a row; jit/team.h has a picture.
  struct Team {
    int threads = 1;   ///< a power of two within a warp, or else the whole thread block
    int partials = 1;  ///< of each reduction
    /// Each thread takes `unroll` vectors in a round. With no count, each stage loops over the row,
    /// and nothing but single values stays in registers for the next.
    std::optional<int> rounds{};
    int loads_at_once = 1;  ///< vectors, of the operands that no later stage needs
    bool ragged = false;    ///< the row's length is no multiple of `partials`
    auto operator<=>(const Team&) const = default;
  };

  Kind kind = Kind::flat;
  int threads = 256;  ///< of a thread block
  int rank = 1;       ///< of the items; a transposed grid's last two dimensions count tiles
  bool wide = false;  ///< indices need 64 bits
  int lanes = 1;
  int unroll = 1;  ///< how many vectors a thread takes at a time
  Tile tile{};
  Team team{};
  std::size_t word_count = 0;
  /// The seeds that change with each replay of a CUDA graph.
  std::vector<std::size_t> shifted_words{};
  std::vector<Operand> operands{};
  std::vector<Stage> stages{};

  auto operator<=>(const GridSpec&) const = default;

  int items_per_block() const {
    if (kind == Kind::flat) return threads * unroll;
    return kind == Kind::transposed ? 1 : threads / team.threads;
  }

  /// The elements in one aligned access to the operand.
  int access_lanes(std::size_t operand) const {
    if (operands[operand].staged) return tile.lanes;
    return operands[operand].stride_kind == StrideKind::unit ? lanes : 1;
  }
};

/// The order of a CUDA kernel's parameters, which are all 64 bits wide.
struct GridParameters {
  std::size_t operands;  ///< those that have an address
  std::size_t words;
  std::size_t rank;
  bool has_indexed;

  GridParameters(std::size_t operands, std::size_t words, std::size_t rank, bool has_indexed)
      : operands(operands), words(words), rank(rank), has_indexed(has_indexed) {}
  explicit GridParameters(const GridSpec& spec)
      : GridParameters(std::ranges::count(spec.operands, false, &GridSpec::Operand::in_registers),
                       spec.word_count, spec.rank,
                       std::ranges::any_of(spec.operands, &GridSpec::Operand::indexed)) {}

  /// For a counted operand, its first count.
  std::size_t address(std::size_t operand) const { return operand; }
  /// Where a failed check stores a `FaultRecord`. Its word holds the code for that. An index check
  /// whose word is 0 fails an assertion instead.
  std::size_t fault() const { return operands; }
  /// The address of what is added to the spec's `shifted_words`.
  std::size_t seed_shift() const { return operands + 1; }
  std::size_t word(std::size_t index) const { return operands + 2 + index; }
  std::size_t items() const { return word(words); }
  /// The number of columns: of the domain, or of one row's reduction. In a flat grid of rank 1,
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

  /// A CUDA kernel may have 4 KiB of parameters.
  static constexpr std::size_t most = 512;
};

struct GridPlan {
  GridSpec spec;
  ir::Accesses operands{};  ///< the statement's, with their offsets at the first item
  Dims sizes{};             ///< of the simplified domain
  std::int64_t blocks = 1;
  std::vector<std::uint64_t> parameters{};  ///< addresses and words are left as 0
};

/// A dimension of the items: `size` steps of `step` along one of the domain's.
struct ItemAxis {
  std::size_t dim;
  std::int64_t size;
  std::int64_t step = 1;
};

/// A plan's first half: the simplified domain, which gets a parallel dimension if it has none, and
/// the operands. The planner of each kind of grid fills in the spec from there.
GridPlan start_plan(ir::Domain domain, ir::Accesses operands, const backend::Hardware& hardware);
/// Every dimension but the inner one and `skipped`.
std::vector<ItemAxis> outer_axes(const GridPlan& plan, std::size_t skipped);
/// The most lanes, up to `limit`, with which each operand that is dense along `dim` is one aligned
/// access everywhere.
int aligned_lanes(const GridPlan& plan, std::size_t dim, std::int64_t limit);
/// Whether an operand has gaps along the inner dimension, which lanes would widen for a warp.
bool is_strided(const GridPlan& plan);
/// Tells the spec which operands are dense or fixed along the inner dimension.
void set_stride_kinds(GridPlan& plan);
/// Sets the parameters and the count of thread blocks. Throws ValueError if the parameters are too
/// many.
void finish_plan(GridPlan& plan, const std::vector<ItemAxis>& axes, std::int64_t columns,
                 std::size_t row_dim);

inline int power_of_two_up_to(std::int64_t limit) {
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(limit, 1)));
}

/// n / d is (the high half of n * multiplier, plus n) >> shift, for n below 2^(bits - 1).
struct Divisor {
  std::uint64_t multiplier;
  std::uint64_t shift;
};
Divisor make_divisor(std::uint64_t d, int bits);

}  // namespace ridgeline::cuda
