#include "backend/cpu/jit/body.h"

#include "backend/cpu/jit/sleef.h"
#include "ir/queries.h"

namespace ridgeline::cpu {

using llvm::Value;

BodyEmitter::BodyEmitter(FunctionBuilder& fn)
    : codegen::BodyEmitter(fn.builder, fn.spec.body,
                           {fn.builder, fn.target.converts_float16,
                            std::bind_front(call_sleef, std::cref(fn.target))},
                           fn.target.vector_bytes / 8),
      fn_(fn),
      varies_by_row_(varying(body_, [](std::size_t) { return true; })),
      varies_by_column_(varying(
          body_, [&](auto k) { return fn.spec.operands[k].stride_kind != StrideKind::fixed; })),
      row_(fn.spec.operands.size()),
      at_{fn.constant(0), 1} {
  for (std::size_t i = 0; i < body_.size(); ++i) {
    if (!varies_by_row_[i]) hoist(i, fn.spec.lanes);
  }
  prepare_draws();
}

void BodyEmitter::start_row(Value* row) {
  for (std::size_t k = 0; k < row_.size(); ++k)
    row_[k] = fn_.advance(fn_.operands[k].address, row, fn_.operands[k].row_stride);
  at_ = {fn_.constant(0), 1};
  for (std::size_t i = 0; i < body_.size(); ++i) {
    if (varies_by_row_[i] && !varies_by_column_[i]) hoist(i, spec_.lanes);
  }
}

void BodyEmitter::emit_at(const Columns& columns) {
  at_ = columns;
  for (std::size_t i = 0; i < body_.size(); ++i) {
    if (varies_by_column_[i]) emit(i, columns.lanes);
  }
}

void BodyEmitter::in_vectors(const std::function<void(const Columns&)>& emit) {
  Value* main_end = fn_.constant(0);
  if (spec_.unroll > 1) {
    main_end = b_.CreateAnd(fn_.columns, -std::int64_t{main_lanes()});
    fn_.loop(fn_.constant(0), main_end, main_lanes(), [&](Value* at) { emit({at, main_lanes()}); });
  }
  Value* const last = b_.CreateSub(fn_.columns, fn_.constant(spec_.lanes));
  fn_.loop(main_end, fn_.columns, spec_.lanes, [&](Value* wanted) {
    Value* const at = fn_.min(wanted, last);
    emit({at, spec_.lanes, false, spec_.idempotent ? nullptr : b_.CreateSub(wanted, at)});
  });
}

void BodyEmitter::unless_narrow(const std::function<void(const Columns&)>& emit,
                                const std::function<void()>& otherwise) {
  const auto by_element = [&] {
    fn_.loop(fn_.constant(0), fn_.columns, 1, [&](Value* at) { emit({at, 1}); });
  };
  if (spec_.lanes == 1) return by_element();
  fn_.branch(b_.CreateICmpSLT(fn_.columns, fn_.constant(spec_.lanes)), by_element, otherwise);
}

int BodyEmitter::stream_alignment(DType dtype) const {
  return static_cast<int>(
      std::min<std::int64_t>(fn_.target.vector_bytes, main_lanes() * itemsize(dtype)));
}

Value* BodyEmitter::done_lanes(const Columns& columns, DType dtype) {
  const int bits = 8 * itemsize(dtype);
  Value* const done =
      b_.CreateVectorSplat(columns.lanes, b_.CreateTrunc(columns.done, b_.getIntNTy(bits)));
  return b_.CreateICmpSLT(codegen::ramp(b_, bits, columns.lanes), done);
}

Value* BodyEmitter::address(std::size_t operand, Value* column, bool is_counted) {
  const auto& [dtype, kind] = spec_.operands[operand];
  Value* const stride =
      kind == StrideKind::any
          ? fn_.operands[operand].column_stride
          : fn_.constant(stride_in_elements(kind) * (is_counted ? 1 : itemsize(dtype)));
  return fn_.advance(row_[operand], column, stride);
}

Value* BodyEmitter::load_current(std::size_t operand, int lanes) {
  const auto& [dtype, kind] = spec_.operands[operand];
  return fn_.load(primitives().stored_type(dtype), lanes, address(operand, at_.first), kind,
                  fn_.operands[operand].column_stride);
}

Value* BodyEmitter::load(std::size_t operand, int lanes) {
  if (spec_.prefetch_bytes > 0 && lanes == main_lanes() &&
      spec_.operands[operand].stride_kind == StrideKind::unit) {
    prefetch_ahead(operand, lanes, spec_.prefetch_bytes);
  }
  return load_current(operand, lanes);
}

void BodyEmitter::prefetch_ahead(std::size_t operand, int lanes, int bytes) {
  Value* const first = address(operand, at_.first);
  for (int at = 0; at < lanes * itemsize(spec_.operands[operand].dtype); at += cache_line_bytes) {
    fn_.prefetch(b_.CreatePtrAdd(first, fn_.constant(bytes + at)));
  }
}

void BodyEmitter::store(std::size_t operand, Value* value) {
  const auto& [dtype, kind] = spec_.operands[operand];
  if (at_.done != nullptr)
    value = b_.CreateSelect(done_lanes(at_, dtype), load_current(operand, at_.lanes), value);
  Value* const pointer = address(operand, at_.first);
  if (at_.streaming) return fn_.stream(value, pointer, stream_alignment(dtype));
  fn_.store(value, pointer, kind, fn_.operands[operand].column_stride);
}

Value* BodyEmitter::first_count(std::size_t operand) {
  return b_.CreatePtrToInt(address(operand, at_.first, true), b_.getInt64Ty());
}

// A fixed operand is hoisted, and so has one lane.
Value* BodyEmitter::first_of_consecutive(std::size_t operand, int /*lanes*/) {
  return spec_.operands[operand].stride_kind != StrideKind::any ? first_count(operand) : nullptr;
}

Value* BodyEmitter::counts(std::size_t operand, int lanes) {
  Value* const first = first_count(operand);
  Value* distances = codegen::ramp(b_, 64, lanes);
  if (spec_.operands[operand].stride_kind == StrideKind::any) {
    distances =
        b_.CreateMul(distances, b_.CreateVectorSplat(lanes, fn_.operands[operand].column_stride));
  }
  return b_.CreateAdd(b_.CreateVectorSplat(lanes, first), distances);
}

Value* BodyEmitter::read_word(std::size_t word) {
  return b_.CreateLoad(b_.getInt64Ty(), fn_.word_address(word));
}

void BodyEmitter::report(std::size_t word, Value* failing, DType dtype) {
  // In place, the lanes that are done have read results and not inputs.
  if (at_.done != nullptr) failing = b_.CreateAnd(failing, b_.CreateNot(done_lanes(at_, dtype)));
  const auto set_word = [&] {
    b_.CreateAlignedStore(fn_.constant(1), fn_.word_address(word), llvm::Align(8))
        ->setAtomic(llvm::AtomicOrdering::Monotonic);
  };
  codegen::only_if(b_, b_.CreateOrReduce(failing), set_word, codegen::Likelihood::rare);
}

}  // namespace ridgeline::cpu
