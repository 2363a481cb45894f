// The nests that change a block's layout in registers. At an edge the last tile is drawn back to
// overlap the one before, so the block must be at least one tile in each direction.

#include <vector>

#include "cpu/frame.h"

namespace ridgeline::cpu {
namespace {

using codegen::shuffle;
using llvm::Value;

/// Calls `body` with the start of each tile of `step` that covers [0, count).
void for_tiles(Frame& frame, Value* count, int step, const std::function<void(Value*)>& body) {
  Value* const last = frame.builder.CreateSub(count, frame.constant(step));
  frame.loop(frame.constant(0), count, step, [&](Value* at) { body(frame.min(at, last)); });
}

/// Transposes the squares that lie in each 16-byte part of the vectors, side by side. Interleaving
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

}  // namespace

void emit_transpose(Frame& frame, const plan::CodeSpec& spec) {
  const Frame::Operand& to = frame.operands[0];
  const Frame::Operand& from = frame.operands[1];
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  llvm::Type* const element = frame.builder.getIntNTy(8 * item);
  const auto side = static_cast<int>(plan::shuffle_bytes / item);

  for_tiles(frame, frame.columns, spec.lanes, [&](Value* column) {
    Value* const source = frame.advance(from.address, column, from.column_stride);
    Value* const target = frame.advance(to.address, column, frame.constant(item));
    for_tiles(frame, frame.rows, side, [&](Value* row) {
      // Loads put each part where it belongs, so no shuffle has to cross between parts.
      std::vector<Value*> parts;
      Value* pointer = frame.advance(source, row, frame.constant(item));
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
        frame.store(vector, pointer);
        pointer = frame.builder.CreatePtrAdd(pointer, to.row_stride);
      }
    });
  });
}

void emit_interleave(Frame& frame, const plan::CodeSpec& spec) {
  const Frame::Operand& from = frame.operands[1];
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  llvm::Type* const element = frame.builder.getIntNTy(8 * item);
  const int lanes = spec.lanes;
  const int source_count = spec.operands[1].stepping == plan::Stepping::fixed ? 1 : spec.columns;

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
