// The nests that change a block's layout in registers. At an edge the last tile is drawn back to
// overlap the one before, so the block must be at least one tile in each direction.

#include <vector>

#include "backend/cpu/jit/function.h"

namespace ridgeline::cpu {
namespace {

using codegen::shuffle;
using llvm::Value;

/// Calls `body` with the start of each tile of `step` that covers [0, count).
void for_tiles(Frame& frame, Value* count, int step, const std::function<void(Value*)>& body) {
  Value* const last = frame.builder.CreateSub(count, frame.constant(step));
  frame.loop(frame.constant(0), count, step, [&](Value* at) { body(frame.min(at, last)); });
}

/// Transposes the squares that lie side by side in the vectors, each within 16 bytes. Interleaving
/// the first half of the vectors with the second, log2(n) times over, does that.
void transpose_squares(codegen::Builder& builder, std::vector<Value*>& vectors) {
  const int side = static_cast<int>(vectors.size());
  const int lanes = codegen::lanes_of(vectors.front());
  for (int round = 1; round < side; round *= 2) {
    const std::vector<Value*> before = vectors;
    for (int k = 0; k < side; ++k) {
      vectors[k] = shuffle(builder, before[k / 2], before[(k + side) / 2], lanes, [&](int i) {
        const int within = i % side;
        return i - within + (k % 2) * (side / 2) + within / 2 + (within % 2) * lanes;
      });
    }
  }
}

/// The processor cannot follow so many short runs. Each step along them fetches a share of the
/// lines that the next columns will need at this row.
void prefetch_next_columns(Frame& frame, int lanes, int side, Value* row, Value* here) {
  codegen::Builder& b = frame.builder;
  constexpr int steps_per_line = cache_line_bytes / shuffle_bytes;
  const int share = std::max(1, lanes / steps_per_line);
  Value* const step = b.CreateAnd(b.CreateUDiv(row, frame.constant(side)), steps_per_line - 1);
  Value* const stride = frame.operands[1].column_stride;
  Value* pointer = frame.advance(
      here, b.CreateAdd(b.CreateMul(step, frame.constant(share)), frame.constant(lanes)), stride);
  for (int k = 0; k < share; ++k, pointer = b.CreatePtrAdd(pointer, stride))
    frame.prefetch(pointer);
}

/// All rows of `spec.lanes` columns.
void transpose_strip(Frame& frame, const CodeSpec& spec, Value* column, bool streams) {
  const Frame::Operand& to = frame.operands[0];
  const Frame::Operand& from = frame.operands[1];
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  llvm::Type* const element = frame.builder.getIntNTy(8 * item);
  const int side = spec.columns;

  Value* const source = frame.advance(from.address, column, from.column_stride);
  Value* const target = frame.advance(to.address, column, frame.constant(item));
  for_tiles(frame, frame.rows, side, [&](Value* row) {
    Value* pointer = frame.advance(source, row, frame.constant(item));
    if (spec.lookahead > 0 && side * item == shuffle_bytes)
      prefetch_next_columns(frame, spec.lanes, side, row, pointer);
    // Loads put each part where it belongs, so no shuffle has to cross between parts.
    std::vector<Value*> parts;
    for (int k = 0; k < spec.lanes; ++k) {
      parts.push_back(frame.load(element, side, pointer));
      pointer = frame.builder.CreatePtrAdd(pointer, from.column_stride);
    }
    for (int count = spec.lanes / 2; count >= side; count /= 2) {
      for (int k = 0; k < count; ++k) {
        const int first = k / side * 2 * side + k % side;
        parts[k] = shuffle(frame.builder, parts[first], parts[first + side],
                           2 * codegen::lanes_of(parts[first]), [](int i) { return i; });
      }
    }
    parts.resize(side);
    transpose_squares(frame.builder, parts);
    pointer = frame.advance(target, row, to.row_stride);
    for (Value* const vector : parts) {
      streams ? frame.stream(vector, pointer, cache_line_bytes) : frame.store(vector, pointer);
      pointer = frame.builder.CreatePtrAdd(pointer, to.row_stride);
    }
  });
}

}  // namespace

void emit_transpose(Frame& frame, const CodeSpec& spec) {
  if (!spec.streaming) {
    return for_tiles(frame, frame.columns, spec.lanes,
                     [&](Value* column) { transpose_strip(frame, spec, column, false); });
  }
  // A strip is a cache line wide. They start on lines, and only the two at the ends may not.
  codegen::Builder& b = frame.builder;
  Value* const item = frame.constant(itemsize(spec.operands[0].dtype));
  const auto into_line = [&](Value* column) {
    Value* const address = frame.advance(frame.operands[0].address, column, item);
    return b.CreateAnd(b.CreatePtrToInt(address, b.getInt64Ty()), cache_line_bytes - 1);
  };
  Value* const first = b.CreateNeg(b.CreateUDiv(into_line(frame.constant(0)), item));
  Value* const last = b.CreateSub(frame.columns, frame.constant(spec.lanes));
  frame.loop(first, frame.columns, spec.lanes, [&](Value* wanted) {
    Value* const column =
        b.CreateSelect(b.CreateIsNeg(wanted), frame.constant(0), frame.min(wanted, last));
    frame.branch(
        b.CreateIsNull(into_line(column)), [&] { transpose_strip(frame, spec, column, true); },
        [&] { transpose_strip(frame, spec, column, false); });
  });
}

void emit_pack(Frame& frame, const CodeSpec& spec) {
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  const int last_row = (spec.lanes - 1) * spec.row_step;
  const int last_column = (spec.columns - 1) * spec.column_step;
  const int lowest = std::min(last_row, 0) + std::min(last_column, 0);
  const int span = std::abs(last_row) + std::abs(last_column) + 1;
  const auto vector_at = [&](Value* source, int index) {
    source = frame.builder.CreatePtrAdd(source, frame.constant(lowest * item));
    return frame.pick(frame.builder.getIntNTy(8 * item), spec.lanes, source, span, [&](int lane) {
      const int position = index * spec.lanes + lane;
      return position / spec.columns * spec.row_step + position % spec.columns * spec.column_step -
             lowest;
    });
  };
  std::vector<Value*> repeated;
  for (int index = 0; index < spec.columns && spec.row_step == 0; ++index) {
    repeated.push_back(vector_at(frame.operands[1].address, index));
  }
  for_tiles(frame, frame.rows, spec.lanes, [&](Value* row) {
    Value* const source =
        frame.advance(frame.operands[1].address, row, frame.constant(spec.row_step * item));
    Value* const target =
        frame.advance(frame.operands[0].address, row, frame.constant(spec.columns * item));
    for (int index = 0; index < spec.columns; ++index) {
      frame.store(repeated.empty() ? vector_at(source, index) : repeated[index],
                  frame.builder.CreatePtrAdd(target, frame.constant(item * index * spec.lanes)));
    }
  });
}

void emit_interleave(Frame& frame, const CodeSpec& spec) {
  const Frame::Operand& from = frame.operands[1];
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  llvm::Type* const element = frame.builder.getIntNTy(8 * item);
  const int lanes = spec.lanes;
  const int source_count = spec.operands[1].stepping == Stepping::fixed ? 1 : spec.columns;

  for_tiles(frame, frame.rows, lanes, [&](Value* row) {
    std::vector<Value*> sources;
    Value* pointer = frame.advance(from.address, row, frame.constant(item));
    for (int column = 0; column < source_count; ++column) {
      sources.push_back(frame.load(element, lanes, pointer));
      pointer = frame.builder.CreatePtrAdd(pointer, from.column_stride);
    }
    pointer = frame.advance(frame.operands[0].address, row, frame.constant(spec.columns * item));
    for (int first = 0; first < spec.columns * lanes; first += lanes) {
      Value* vector = llvm::PoisonValue::get(sources.front()->getType());
      for (int source = 0; source < source_count; ++source) {
        vector = shuffle(frame.builder, vector, sources[source], lanes, [&](int i) {
          const int wanted = (first + i) % spec.columns % source_count;
          if (wanted == source) return lanes + (first + i) / spec.columns;
          return wanted < source ? i : -1;
        });
      }
      frame.store(vector, frame.builder.CreatePtrAdd(pointer, frame.constant(first * item)));
    }
  });
}

}  // namespace ridgeline::cpu
