// The nests that change a tile's layout in registers. At an edge the last vector overlaps the one
// before, so a tile must be at least one vector long in each direction.

#include <vector>

#include "backend/cpu/jit/function.h"

namespace ridgeline::cpu {
namespace {

using codegen::shuffle;
using llvm::Value;

/// Calls `emit` with the start of each range of `step` that it takes to cover [0, count).
void cover(FunctionBuilder& fn, Value* count, int step, const std::function<void(Value*)>& emit) {
  Value* const last = fn.builder.CreateSub(count, fn.constant(step));
  fn.loop(fn.constant(0), count, step, [&](Value* at) { emit(fn.min(at, last)); });
}

/// Transposes the squares that lie side by side in the vectors, each within 16 bytes. Interleaving
/// the first half of the vectors with the second, log2(side) times over, does that:
///
///     a0 a1 a2 a3      a0 c0 a1 c1      a0 b0 c0 d0
///     b0 b1 b2 b3  ->  a2 c2 a3 c3  ->  a1 b1 c1 d1
///     c0 c1 c2 c3      b0 d0 b1 d1      a2 b2 c2 d2
///     d0 d1 d2 d3      b2 d2 b3 d3      a3 b3 c3 d3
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

/// The hardware prefetcher cannot follow so many short runs. It takes several squares to use up a
/// cache line of each column, so each square prefetches its share of the lines of the next columns.
void prefetch_next_columns(FunctionBuilder& fn, int lanes, int side, Value* row, Value* here) {
  codegen::Builder& b = fn.builder;
  constexpr int squares_per_line = cache_line_bytes / shuffle_bytes;
  const int share = std::max(1, lanes / squares_per_line);
  Value* const turn = b.CreateAnd(b.CreateUDiv(row, fn.constant(side)), squares_per_line - 1);
  Value* const stride = fn.operands[1].column_stride;
  Value* pointer = fn.advance(
      here, b.CreateAdd(b.CreateMul(turn, fn.constant(share)), fn.constant(lanes)), stride);
  for (int k = 0; k < share; ++k, pointer = b.CreatePtrAdd(pointer, stride)) fn.prefetch(pointer);
}

/// All rows of `spec.lanes` columns.
void transpose_strip(FunctionBuilder& fn, nest::Transpose kind, Value* column, bool streams) {
  const CodeSpec& spec = fn.spec;
  const FunctionBuilder::Operand& to = fn.operands[0];
  const FunctionBuilder::Operand& from = fn.operands[1];
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  llvm::Type* const element = fn.builder.getIntNTy(8 * item);
  const int side = kind.side;

  Value* const source = fn.advance(from.address, column, from.column_stride);
  Value* const target = fn.advance(to.address, column, fn.constant(item));
  cover(fn, fn.rows, side, [&](Value* row) {
    Value* pointer = fn.advance(source, row, fn.constant(item));
    if (kind.prefetches && side * item == shuffle_bytes)
      prefetch_next_columns(fn, spec.lanes, side, row, pointer);
    // Columns k, k + side, ... are joined into vector k, so no later shuffle leaves its 16 bytes.
    std::vector<Value*> parts;
    for (int k = 0; k < spec.lanes; ++k) {
      parts.push_back(fn.load(element, side, pointer));
      pointer = fn.builder.CreatePtrAdd(pointer, from.column_stride);
    }
    for (int count = spec.lanes / 2; count >= side; count /= 2) {
      for (int k = 0; k < count; ++k) {
        const int first = k / side * 2 * side + k % side;
        parts[k] = shuffle(fn.builder, parts[first], parts[first + side],
                           2 * codegen::lanes_of(parts[first]), [](int i) { return i; });
      }
    }
    parts.resize(side);
    transpose_squares(fn.builder, parts);
    pointer = fn.advance(target, row, to.row_stride);
    for (Value* const vector : parts) {
      streams ? fn.stream(vector, pointer, cache_line_bytes) : fn.store(vector, pointer);
      pointer = fn.builder.CreatePtrAdd(pointer, to.row_stride);
    }
  });
}

}  // namespace

void emit(FunctionBuilder& fn, nest::Transpose kind) {
  const CodeSpec& spec = fn.spec;
  if (!spec.streaming) {
    return cover(fn, fn.columns, spec.lanes,
                 [&](Value* column) { transpose_strip(fn, kind, column, false); });
  }
  // A strip is a cache line wide. Those that start on a line stream, which all but two do.
  codegen::Builder& b = fn.builder;
  Value* const item = fn.constant(itemsize(spec.operands[0].dtype));
  const auto into_line = [&](Value* column) {
    Value* const address = fn.advance(fn.operands[0].address, column, item);
    return b.CreateAnd(b.CreatePtrToInt(address, b.getInt64Ty()), cache_line_bytes - 1);
  };
  Value* const first = b.CreateNeg(b.CreateUDiv(into_line(fn.constant(0)), item));
  Value* const last = b.CreateSub(fn.columns, fn.constant(spec.lanes));
  fn.loop(first, fn.columns, spec.lanes, [&](Value* wanted) {
    Value* const column =
        b.CreateSelect(b.CreateIsNeg(wanted), fn.constant(0), fn.min(wanted, last));
    fn.branch(
        b.CreateIsNull(into_line(column)), [&] { transpose_strip(fn, kind, column, true); },
        [&] { transpose_strip(fn, kind, column, false); });
  });
}

// With 2 columns and a row stride of 3:
//     a0 a1 .. b0 | b1 .. c0 c1 | .. d0 d1  ->  a0 a1 b0 b1 | c0 c1 d0 d1
void emit(FunctionBuilder& fn, nest::Pack kind) {
  const CodeSpec& spec = fn.spec;
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  const int last_row = (spec.lanes - 1) * kind.row_stride;
  const int last_column = (kind.columns - 1) * kind.column_stride;
  const int lowest = std::min(last_row, 0) + std::min(last_column, 0);
  const int span = std::abs(last_row) + std::abs(last_column) + 1;
  const auto vector_at = [&](Value* source, int index) {
    llvm::Type* const element = fn.builder.getIntNTy(8 * item);
    return fn.pick(element, spec.lanes, fn.moved(source, element, lowest), span, [&](int lane) {
      const int position = index * spec.lanes + lane;
      return position / kind.columns * kind.row_stride +
             position % kind.columns * kind.column_stride - lowest;
    });
  };
  std::vector<Value*> repeated;
  for (int index = 0; index < kind.columns && kind.row_stride == 0; ++index) {
    repeated.push_back(vector_at(fn.operands[1].address, index));
  }
  cover(fn, fn.rows, spec.lanes, [&](Value* row) {
    Value* const source =
        fn.advance(fn.operands[1].address, row, fn.constant(kind.row_stride * item));
    Value* const target = fn.advance(fn.operands[0].address, row, fn.constant(kind.columns * item));
    for (int index = 0; index < kind.columns; ++index) {
      fn.store(repeated.empty() ? vector_at(source, index) : repeated[index],
               fn.builder.CreatePtrAdd(target, fn.constant(item * index * spec.lanes)));
    }
  });
}

// With 3 columns:
//     a0 a1 a2 a3 | b0 b1 b2 b3 | c0 c1 c2 c3  ->  a0 b0 c0 a1 | b1 c1 a2 b2 | c2 a3 b3 c3
void emit(FunctionBuilder& fn, nest::Interleave kind) {
  const CodeSpec& spec = fn.spec;
  const FunctionBuilder::Operand& from = fn.operands[1];
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  llvm::Type* const element = fn.builder.getIntNTy(8 * item);
  const int lanes = spec.lanes;
  const int source_count = spec.operands[1].stride_kind == StrideKind::fixed ? 1 : kind.columns;

  cover(fn, fn.rows, lanes, [&](Value* row) {
    std::vector<Value*> sources;
    Value* pointer = fn.advance(from.address, row, fn.constant(item));
    for (int column = 0; column < source_count; ++column) {
      sources.push_back(fn.load(element, lanes, pointer));
      pointer = fn.builder.CreatePtrAdd(pointer, from.column_stride);
    }
    pointer = fn.advance(fn.operands[0].address, row, fn.constant(kind.columns * item));
    for (int first = 0; first < kind.columns * lanes; first += lanes) {
      Value* vector = llvm::PoisonValue::get(sources.front()->getType());
      for (int source = 0; source < source_count; ++source) {
        vector = shuffle(fn.builder, vector, sources[source], lanes, [&](int i) {
          const int wanted = (first + i) % kind.columns % source_count;
          if (wanted == source) return lanes + (first + i) / kind.columns;
          return wanted < source ? i : -1;
        });
      }
      fn.store(vector, fn.builder.CreatePtrAdd(pointer, fn.constant(first * item)));
    }
  });
}

}  // namespace ridgeline::cpu
