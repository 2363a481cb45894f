// The nest that runs a body over rows, with vectors along the columns.
//
// A row is a main loop of several vectors a turn, and then single vectors, of which the last is
// drawn back to end on the row's last element. So no lane is idle, and nothing needs a mask but an
// in-place store. Only a row that is shorter than one vector goes an element at a time.

#include <algorithm>

#include "backend/cpu/jit/body.h"

namespace ridgeline::cpu {
namespace {

using llvm::Value;

/// Whole cache lines stream; the two ends take ordinary stores, and never share a line with them.
void emit_streaming_row(Frame& frame, const CodeSpec& spec, BodyEmitter& body) {
  codegen::Builder& b = frame.builder;
  const auto constant = [&](std::int64_t value) { return frame.constant(value); };
  const auto is_sliver = [&](Value* count) {
    return b.CreateICmpULT(b.CreateSub(count, constant(1)), constant(spec.lanes - 1));
  };
  const auto address_bits = [&](Value* pointer) {
    return b.CreatePtrToInt(pointer, b.getInt64Ty());
  };
  const std::int64_t item = itemsize(spec.operands[0].dtype);
  const std::int64_t line = cache_line_bytes / item;
  const std::int64_t granule = std::max<std::int64_t>(line, body.main_lanes());

  Value* head = b.CreateUDiv(
      b.CreateAnd(b.CreateNeg(address_bits(body.address(0, constant(0)))), cache_line_bytes - 1),
      constant(item));
  head = b.CreateSelect(is_sliver(head), b.CreateAdd(head, constant(line)), head);
  Value* const rest = b.CreateSub(frame.columns, head);
  Value* count = b.CreateAnd(rest, -granule);
  count = b.CreateSelect(is_sliver(b.CreateSub(rest, count)), b.CreateSub(count, constant(granule)),
                         count);
  Value* usable = b.CreateICmpSGT(count, constant(0));
  for (const ir::Instruction& store : spec.body) {
    if (store.primitive != ir::Primitive::store) continue;
    Value* const first = address_bits(body.address(store.immediate, head));
    usable = b.CreateAnd(
        usable, b.CreateIsNull(b.CreateAnd(first, body.stream_alignment(store.dtype) - 1)));
  }
  head = b.CreateSelect(usable, head, constant(0));
  Value* const main_end = b.CreateSelect(usable, b.CreateAdd(head, count), constant(0));
  frame.loop(head, main_end, body.main_lanes(),
             [&](Value* at) { body.emit_step({at, body.main_lanes(), true}); });

  // One loop serves both ends: it counts up to 0 through the head, and on through the tail.
  Value* const tail = b.CreateSub(frame.columns, main_end);
  Value* const last = b.CreateSub(frame.columns, constant(spec.lanes));
  Value* const begin = b.CreateAnd(b.CreateNeg(head), -std::int64_t{spec.lanes});
  frame.loop(begin, tail, spec.lanes, [&](Value* turn) {
    Value* const in_head =
        frame.min(b.CreateSub(turn, begin), b.CreateSub(head, constant(spec.lanes)));
    Value* const in_tail = frame.min(b.CreateAdd(main_end, turn), last);
    body.emit_step({b.CreateSelect(b.CreateIsNeg(turn), in_head, in_tail), spec.lanes});
  });
}

}  // namespace

void emit_rows(Frame& frame, const CodeSpec& spec, const Target& target) {
  BodyEmitter body(frame, spec, target);
  const auto emit = [&](const Step& step) { body.emit_step(step); };
  frame.loop(frame.constant(0), frame.rows, 1, [&](Value* row) {
    body.start_row(row);
    body.unless_narrow(emit, [&] {
      spec.streaming ? emit_streaming_row(frame, spec, body) : body.in_vectors(emit);
    });
  });
}

}  // namespace ridgeline::cpu
