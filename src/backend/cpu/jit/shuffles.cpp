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

/// Joins neighbouring vectors until they have `lanes` lanes.
void join(codegen::Builder& builder, std::vector<Value*>& vectors, int lanes) {
  while (codegen::lanes_of(vectors.front()) < lanes) {
    const int joined = 2 * codegen::lanes_of(vectors.front());
    for (std::size_t k = 0; k < vectors.size() / 2; ++k)
      vectors[k] = shuffle(builder, vectors[2 * k], vectors[2 * k + 1], joined, std::identity());
    vectors.resize(vectors.size() / 2);
  }
}

/// Moves the even pieces of `side` lanes to the first half of the vectors, and the odd ones to the
/// second. With rows of n pieces, log2(n) such rounds transpose the pieces:
///
///     a0 a1 | b0 b1  ->  a0 b0 | a1 b1
void unzip(codegen::Builder& builder, std::vector<Value*>& vectors, int side) {
  const std::vector<Value*> before = vectors;
  const std::size_t half = vectors.size() / 2;
  for (std::size_t k = 0; k < 2 * half; ++k) {
    const int odd = k < half ? 0 : 1;
    vectors[k] = shuffle(builder, before[k % half * 2], before[k % half * 2 + 1],
                         codegen::lanes_of(before[0]),
                         [&](int i) { return (i / side * 2 + odd) * side + i % side; });
  }
}

/// One step of a transpose: `kind.rows` rows of `spec.lanes` columns.
void transpose_step(FunctionBuilder& fn, nest::Transpose kind, Value* source, Value* target) {
  codegen::Builder& b = fn.builder;
  const int columns = fn.spec.lanes;
  const int side = kind.side;
  const int width = std::max(columns, kind.rows);
  const std::int64_t item = itemsize(fn.spec.operands[0].dtype);
  fn.prefetch_queued(item * kind.rows * columns);

  // The next tile's prefetches go between the stores, since a burst of them would stall the core.
  Value* const stride = fn.operands[1].column_stride;
  Value* ahead = kind.prefetches ? b.CreatePtrAdd(source, fn.to_next_tile) : nullptr;
  int prefetched = 0;
  int stored = 0;
  const auto keep_prefetching = [&] {
    for (++stored; kind.prefetches && prefetched * kind.rows < stored * columns; ++prefetched) {
      fn.prefetch(ahead);
      ahead = b.CreatePtrAdd(ahead, stride);
    }
  };

  // Columns k, k + side, ... are regrouped by rows, so no later shuffle leaves its 16 bytes.
  std::vector<std::vector<Value*>> squares(kind.rows * columns / side / width);
  Value* const group_stride = b.CreateMul(stride, fn.constant(side));
  for (int k = 0; k < side; ++k, source = b.CreatePtrAdd(source, stride)) {
    std::vector<Value*> vectors;
    for (Value* at = source; std::ssize(vectors) < columns / side;
         at = b.CreatePtrAdd(at, group_stride)) {
      vectors.push_back(fn.load(b.getIntNTy(8 * item), kind.rows, at));
    }
    join(b, vectors, width);
    for (int pieces = kind.rows / side; pieces > 1; pieces /= 2) unzip(b, vectors, side);
    for (std::size_t i = 0; i < vectors.size(); ++i) squares[i].push_back(vectors[i]);
  }
  for (std::vector<Value*>& vectors : squares) {
    transpose_squares(b, vectors);
    for (int first = 0; first < width; first += columns) {
      for (Value* const vector : vectors) {
        Value* const row = codegen::part_of(b, vector, first, columns);
        fn.spec.streaming ? fn.stream(row, target, cache_line_bytes) : fn.store(row, target);
        target = b.CreatePtrAdd(target, fn.operands[0].row_stride);
        keep_prefetching();
      }
    }
  }
}

}  // namespace

void emit(FunctionBuilder& fn, nest::Transpose kind) {
  const FunctionBuilder::Operand& to = fn.operands[0];
  const FunctionBuilder::Operand& from = fn.operands[1];
  Value* const item = fn.constant(itemsize(fn.spec.operands[0].dtype));
  const auto step = [&](Value* row, Value* column) {
    transpose_step(fn, kind,
                   fn.advance(fn.advance(from.address, row, item), column, from.column_stride),
                   fn.advance(fn.advance(to.address, row, to.row_stride), column, item));
  };
  const auto rows = std::bind_front(cover, std::ref(fn), fn.rows, kind.rows);
  const auto columns = std::bind_front(cover, std::ref(fn), fn.columns, fn.spec.lanes);
  const auto diagonal = [&](Value* first_row) {
    codegen::Builder& b = fn.builder;
    Value* const last_row = b.CreateSub(fn.rows, fn.constant(kind.rows));
    Value* const last_column = b.CreateSub(fn.columns, fn.constant(fn.spec.lanes));
    fn.fold(fn.constant(0), fn.columns, fn.spec.lanes, {first_row},
            [&](Value* column, const codegen::Values& row) {
              step(fn.min(row[0], last_row), fn.min(column, last_column));
              Value* const next = b.CreateAdd(row[0], fn.constant(kind.rows));
              return codegen::Values{
                  b.CreateSelect(b.CreateICmpSLT(next, fn.rows), next, fn.constant(0))};
            });
  };
  switch (kind.order) {
    case nest::Transpose::Order::rows:
      return rows([&](Value* row) { columns([&](Value* column) { step(row, column); }); });
    case nest::Transpose::Order::columns:
      return columns([&](Value* column) { rows([&](Value* row) { step(row, column); }); });
    case nest::Transpose::Order::diagonals:
      return fn.loop(fn.constant(0), fn.rows, kind.rows, diagonal);
  }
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
    fn.prefetch_queued(item * kind.columns * spec.lanes);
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
    fn.prefetch_queued(item * kind.columns * lanes);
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
