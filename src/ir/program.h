// The loop IR: a graph as it runs for arguments of known layout, as a list of loops over buffers.
//
// Running the statements in order, each to its end, is eager execution. The reference interpreter
// does just that, and every pass must keep those bits. queries.h has what passes may ask of it.
#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>
#include <span>

#include "core/fault.h"
#include "core/layout.h"
#include "ir/body.h"
#include "ir/numbers.h"

namespace ridgeline::ir {

// clang-format off
/// The memory of the call's tensor argument at `position`.
struct FromArgument { std::size_t position; };
/// The memory of `Graph::captured[position]`.
struct FromCaptured { std::size_t position; };
/// What an eager operator would allocate. After fusion, most of these are never touched.
struct Allocated {};
// clang-format on
using Origin = std::variant<Allocated, FromArgument, FromCaptured>;

/// Where a buffer lies within a tensor of the caller's, if that changes from call to call, as for
/// `x[i]`. To passes it is one more external buffer, so a plan serves every `i`.
struct Shift {
  std::int32_t whole;  ///< the buffer of the tensor itself
  Number bytes;        ///< from the tensor's first element to the buffer's
};

struct Buffer {
  Origin origin;
  DType dtype = DType::float32;
  Layout layout{};  ///< of the tensor that the buffer was made for
  Device device{};
  bool read_only = false;
  bool written = false;
  std::optional<Number> content{};  ///< the only element, if lowering knows it
  std::optional<Shift> shift{};

  bool is_external() const { return !std::holds_alternative<Allocated>(origin); }
  /// In the call that was lowered.
  std::int64_t shift_bytes() const { return shift ? shift->bytes.value.to_int() : 0; }
};

/// A view of a buffer. The layout's offset counts from the buffer's first element.
struct TensorValue {
  std::int32_t buffer = 0;
  DType dtype = DType::float32;
  Layout layout;
};

/// Reaches elements of a buffer.
struct Strided {
  std::int32_t buffer;
  DType dtype;
  bool operator==(const Strided&) const = default;
};

/// Reaches elements of a buffer along one more dimension, whose index the body computes.
struct Indexed : Strided {
  std::int64_t size;
  std::int64_t stride;  ///< in elements
  bool operator==(const Indexed&) const = default;
};

/// Reaches no memory: the offset is itself the value, counted from the number in `start_slot`.
struct Counted {
  enum class Unit : std::uint8_t { index, draw };  ///< for inst::Count, and for inst::Draw

  std::int32_t start_slot;
  Unit unit;
  bool operator==(const Counted&) const = default;
};

/// An affine function from a loop's index to an offset: `offset + unit() * dot(index, strides)`.
struct Access {
  using Source = std::variant<Strided, Indexed, Counted>;

  Source source;
  std::int64_t offset = 0;
  Dims strides{};  ///< one for each dimension of the domain

  /// Null for a counted access.
  const Strided* memory() const { return indexed() ? indexed() : std::get_if<Strided>(&source); }
  const Indexed* indexed() const { return std::get_if<Indexed>(&source); }
  /// Of the value that the body gets from it.
  DType dtype() const {
    if (memory() != nullptr) return memory()->dtype;
    return std::get<Counted>(source).unit == Counted::Unit::draw ? DType::uint16 : DType::int64;
  }
  /// What a stride of one adds to the offset. Offsets into memory count bytes.
  std::int64_t unit() const { return memory() != nullptr ? itemsize(memory()->dtype) : 1; }
  bool operator==(const Access&) const = default;
};

using Accesses = boost::container::small_vector<Access, 3>;

/// A dimension whose indices are independent, and may run in any order and on any thread.
struct Parallel {
  bool operator==(const Parallel&) const = default;
};

/// A dimension along which `inst::Reduce` combines values. The order is part of the meaning, so
/// that no plan can change the bits. Value j goes to partial result j % partials. If the size is no
/// multiple of `partials`, the values left over go to the last partial results instead. A partial
/// result takes its values in batches, each of which is first reduced alone, in the values' own
/// dtype. The last batch may be short. Then the second half of the partial results is merged into
/// the first, until one is left.
struct Reduced {
  int partials = 1;  ///< a power of two, and no more than the size
  int batch = 1;     ///< 1, or else `row_batch`

  /// Batches are independent of each other, which lets a GPU's whole thread block share a row.
  /// Longer ones would leave still less work to float64, but round more often.
  static constexpr int row_batch = 4;

  bool operator==(const Reduced&) const = default;
};

/// A dimension along which `inst::Scan` carries its result from each index to the next.
struct Scanned {
  bool operator==(const Scanned&) const = default;
};

/// A dimension along which `inst::Scatter` may reach an element again, so its indices take effect
/// in order. Indices that differ in another dimension never reach the same element.
struct Scattered {
  bool operator==(const Scattered&) const = default;
};

/// The indices that a loop runs over. Only the innermost dimension can be other than parallel.
struct Domain {
  Dims sizes;
  std::variant<Parallel, Reduced, Scanned, Scattered> innermost{};
  bool operator==(const Domain&) const = default;
};

/// A run-time number that a body reads.
struct NumberUse {
  std::int32_t slot;
  DType dtype;
  bool operator==(const NumberUse&) const = default;
};

/// A condition on data that fails the call, with an error that names `node`. That of a zero divisor
/// is dropped with its statement if nothing reads that. The others survive, for every element.
struct Check {
  core::Fault fault;
  std::int32_t node;
  // The bounds of an `inst::CheckIndex`, for the error.
  std::int64_t low = 0;
  std::int64_t size = 0;
  bool operator==(const Check&) const = default;
};

/// A 64-bit argument of a loop's code: the bits of a number, or the flag that a failed check sets.
using Word = std::variant<NumberUse, Check>;

/// One loop. Lowering gives each statement one write, and fusion merges them.
struct Statement {
  Domain domain;
  /// The written operands come first. One that is read overlaps one of them only if they are equal.
  Accesses operands{};
  std::size_t write_count = 1;
  std::vector<Word> words{};
  Body body{};  ///< it ends with the writes, in the order of their operands
  boost::container::small_vector<std::int32_t, 1> nodes{};  ///< the nodes that it came from
  /// It scatters over the caller's data, so it starts only once earlier checks have all passed.
  bool waits_for_checks = false;

  std::span<const Access> writes() const { return {operands.data(), write_count}; }
  std::span<const Access> reads() const {
    return {operands.data() + write_count, operands.size() - write_count};
  }
  /// The body without its writes.
  std::span<const Instruction> values() const { return {body.data(), body.size() - write_count}; }
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Statement> statements;
  std::vector<TensorValue> outputs;
  NumberProgram numbers;
  std::uint64_t generator_draws = 0;  ///< how far a call advances its generator
};

}  // namespace ridgeline::ir
