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
#include "graph/numbers.h"
#include "graph/primitives.h"

namespace ridgeline::graph {

using core::Dims;
using core::Layout;

struct Buffer {
  enum class Kind : std::uint8_t {
    argument,  ///< the memory of tensor argument `source`
    captured,  ///< the memory of the graph's captured tensor `source`
    result,    ///< what an operator would allocate
    draws,     ///< no memory: positions in a seed's stream, from the number in slot `source`
  };

  Kind kind = Kind::result;
  std::int32_t source = 0;
  DType dtype = DType::float32;
  Layout layout{};  ///< of the tensor that the buffer was made for
  bool read_only = false;
  bool written = false;
  std::optional<Number> content{};  ///< the only element, if tracing knows it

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
  bool draws = false;
  std::int64_t offset = 0;  ///< in bytes, or for draws in positions
  Dims strides;             ///< in elements, one for each dimension of the domain

  /// What a stride of one adds to the offset.
  std::int64_t unit() const { return draws ? 1 : itemsize(dtype); }
  bool operator==(const Access&) const = default;
};

using Accesses = boost::container::small_vector<Access, 3>;

/// For each index of `sizes`, stores the body's last value. It never reads memory that it writes.
struct Statement {
  Dims sizes;
  Accesses accesses;  ///< the write, then the reads; `load` and `draw` name them by position
  Body body;          ///< without `store`; `number` names a slot
  std::int32_t node = 0;

  const Access& write() const { return accesses.front(); }
};

struct Trace {
  std::vector<Buffer> buffers;
  std::vector<Statement> statements;
  std::vector<TensorValue> outputs;
  NumberProgram numbers;
  std::uint64_t generator_draws = 0;  ///< how far a call advances its generator
};

}  // namespace ridgeline::graph
