// A graph as it runs for arguments of known layout: a list of loops over strided buffers.
//
// Running the statements in order, each to its end, is eager execution. The reference interpreter
// does just that, and the planner finds a faster way to the same bits.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/layout.h"
#include "ir/numbers.h"
#include "ir/primitives.h"

namespace ridgeline::ir {

using core::Dims;
using core::Layout;

/// How a result was put together, as by `cat`: in slices along the dimension that has `stride`.
struct Pieces {
  std::int64_t stride;
  Dims ends;
};

struct Buffer {
  enum class Kind : std::uint8_t {
    argument,  ///< the memory of tensor argument `source`
    captured,  ///< the memory of the graph's captured tensor `source`
    result,    ///< what an operator would allocate
    counter,   ///< no memory: positions, counted from the number in slot `source`
  };

  Kind kind = Kind::result;
  std::int32_t source = 0;
  DType dtype = DType::float32;
  Layout layout{};  ///< of the tensor that the buffer was made for
  Device device{};
  bool read_only = false;
  bool written = false;
  std::optional<Number> content{};  ///< the only element, if tracing knows it

  std::optional<Pieces> pieces{};

  bool is_external() const { return kind == Kind::argument || kind == Kind::captured; }
};

/// A tensor met while tracing. The layout's offset counts from the buffer's first element.
struct TensorValue {
  std::int32_t buffer = 0;
  DType dtype = DType::float32;
  Layout layout;
};

/// Which element of a buffer each index of a loop's domain reaches.
struct Access {
  std::int32_t buffer = 0;
  DType dtype = DType::float32;
  bool counter = false;
  std::int64_t offset = 0;  ///< in bytes, or for a counter in positions
  Dims strides;             ///< in elements, one for each dimension of the domain

  /// What a stride of one adds to the offset.
  std::int64_t unit() const { return counter ? 1 : itemsize(dtype); }
  bool operator==(const Access&) const = default;
};

using Accesses = boost::container::small_vector<Access, 3>;

/// For each index of `sizes`, stores the body's last value. It never reads memory that it writes.
struct Statement {
  Dims sizes;
  Accesses accesses;  ///< the write, then the reads; instructions name them by position
  Body body;          ///< without `store`; `number` names a slot
  std::int32_t node = 0;
  /// If there is one, the write stands still along the last dimension, and has the dtype that the
  /// values are combined in.
  Reduction reduction{};

  const Access& write() const { return accesses.front(); }
};

struct Trace {
  /// A number slot that `nonzero` sets, and the node to blame.
  struct Check {
    std::int32_t slot;
    std::int32_t node;
  };

  std::vector<Buffer> buffers;
  std::vector<Statement> statements;
  std::vector<TensorValue> outputs;
  NumberProgram numbers;
  std::vector<Check> checks;
  /// What floats become when no tensor decides. `prim::SetDefaultDType` changes it for later nodes.
  DType default_float = DType::float32;
  std::uint64_t generator_draws = 0;  ///< how far a call advances its generator
};

}  // namespace ridgeline::ir
