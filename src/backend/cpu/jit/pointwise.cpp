// The nest that runs a body at every element.
//
// A row is an unrolled main loop and then single vectors, of which the last ends on the row's last
// element and so may overlap the one before. No lane is idle, and only an in-place store needs a
// mask. A row that is shorter than one vector goes an element at a time.

#include <algorithm>

#include "backend/cpu/jit/body.h"

namespace ridgeline::cpu {
namespace {

using llvm::Value;

/// The whole cache lines in the middle of the row are streamed. Its head and tail take ordinary
/// stores, which must not share a line with those. If the outputs' alignments differ, none streams.
void emit_streaming_row(FunctionBuilder& fn, BodyEmitter& body) {
  const CodeSpec& spec = fn.spec;
  codegen::Builder& b = fn.builder;
  const auto constant = [&](std::int64_t value) { return fn.constant(value); };
  // A head or a tail must be empty, or fill a vector.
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
  Value* const rest = b.CreateSub(fn.columns, head);
  Value* count = b.CreateAnd(rest, -granule);
  count = b.CreateSelect(is_sliver(b.CreateSub(rest, count)), b.CreateSub(count, constant(granule)),
                         count);
  Value* usable = b.CreateICmpSGT(count, constant(0));
  for (const ir::Instruction& store : spec.body) {
    if (!store.as<ir::inst::Store>()) continue;
    Value* const first = address_bits(body.address(store.as<ir::inst::Store>()->operand, head));
    usable = b.CreateAnd(
        usable, b.CreateIsNull(b.CreateAnd(first, body.stream_alignment(store.dtype) - 1)));
  }
  head = b.CreateSelect(usable, head, constant(0));
  Value* const main_end = b.CreateSelect(usable, b.CreateAdd(head, count), constant(0));
  fn.loop(head, main_end, body.main_lanes(),
          [&](Value* at) { body.emit_at({at, body.main_lanes(), true}); });

  // One loop serves both ends: it counts up to 0 through the head, and on through the tail.
  Value* const tail = b.CreateSub(fn.columns, main_end);
  Value* const last = b.CreateSub(fn.columns, constant(spec.lanes));
  Value* const begin = b.CreateAnd(b.CreateNeg(head), -std::int64_t{spec.lanes});
  fn.loop(begin, tail, spec.lanes, [&](Value* index) {
    Value* const in_head =
        fn.min(b.CreateSub(index, begin), b.CreateSub(head, constant(spec.lanes)));
    Value* const in_tail = fn.min(b.CreateAdd(main_end, index), last);
    body.emit_at({b.CreateSelect(b.CreateIsNeg(index), in_head, in_tail), spec.lanes});
  });
}

void emit_short_row(FunctionBuilder& fn, BodyEmitter& body) {
  const int lanes = fn.spec.lanes;
  const int covered = (fn.spec.row_vectors - 1) * lanes;
  for (int at = 0; at < covered; at += lanes) body.emit_at({fn.constant(at), lanes});
  Value* const last = fn.builder.CreateSub(fn.columns, fn.constant(lanes));
  body.emit_at({last, lanes, false,
                fn.spec.idempotent ? nullptr : fn.builder.CreateSub(fn.constant(covered), last)});
}

}  // namespace

void emit(FunctionBuilder& fn, nest::Pointwise /*kind*/) {
  BodyEmitter body(fn);
  const auto emit = [&](const Columns& columns) { body.emit_at(columns); };
  const auto emit_wide_row = [&] {
    if (fn.spec.streaming) return emit_streaming_row(fn, body);
    body.unless_row_is_whole([&] { body.in_vectors(emit); });
  };
  fn.loop(fn.constant(0), fn.rows, 1, [&](Value* row) {
    if (fn.spec.prefetches_indexed) body.prefetch_indexed_rows(row);
    body.start_row(row);
    body.unless_row_is_skipped([&] {
      if (fn.spec.row_vectors > 0) return emit_short_row(fn, body);
      body.unless_narrow(emit, emit_wide_row);
    });
  });
}

}  // namespace ridgeline::cpu
