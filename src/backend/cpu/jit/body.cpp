#include "backend/cpu/jit/body.h"

#include "backend/cpu/jit/division.h"
#include "backend/cpu/jit/math.h"
#include "ir/queries.h"

namespace ridgeline::cpu {

using llvm::Value;

BodyEmitter::BodyEmitter(FunctionBuilder& fn)
    : codegen::BodyEmitter(fn.builder, fn.spec.body,
                           {fn.builder,
                            fn.target.converts_float16,
                            std::bind_front(emit_math, std::cref(fn.target)),
                            {.divide = fn.target.vector_bytes == 64 ? divide_by_floats : nullptr}},
                           fn.target.vector_bytes / 8),
      fn_(fn),
      varies_by_row_(varying(body_, [](std::size_t) { return true; })),
      varies_by_column_(varying(
          body_, [&](auto k) { return fn.spec.operands[k].stride_kind != StrideKind::fixed; })),
      row_(fn.spec.operands.size()),
      at_{fn.constant(0), 1} {
  if (body_.back().as<ir::inst::Scatter>())
    spare_ = b_.CreateAlloca(b_.getInt64Ty(), fn.constant(main_lanes()));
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

void BodyEmitter::prefetch_indexed_rows(Value* row) {
  constexpr std::int64_t rows_ahead = 8;
  // The hardware follows a row once it has seen this much of it.
  constexpr std::int64_t most_bytes = 512;
  std::vector<std::pair<std::size_t, std::int32_t>> wanted;  // an operand, and its index
  for (const ir::Instruction& it : body_) {
    const std::optional<std::int32_t> index = index_of(it);
    if (!index || varies_by_column_[*index]) continue;
    const std::size_t k = it.as<ir::inst::Scatter>() ? 0 : ir::references(it).operand.value();
    if (spec_.operands[k].stride_kind == StrideKind::unit) wanted.emplace_back(k, *index);
  }
  if (wanted.empty()) return;
  start_row(fn_.min(b_.CreateAdd(row, fn_.constant(rows_ahead)),
                    b_.CreateSub(fn_.rows, fn_.constant(1))));
  // A part of a scatter would waste the fetches for the rows that other parts own.
  unless_row_is_skipped([&] {
    for (const auto& [k, index] : wanted) {
      Value* const first = gathered_address(k, hoisted(index), 0);
      Value* const bytes =
          b_.CreateMul(fn_.columns, fn_.constant(itemsize(spec_.operands[k].dtype)));
      fn_.loop(fn_.constant(0), fn_.min(bytes, fn_.constant(most_bytes)), cache_line_bytes,
               [&](Value* at) { fn_.prefetch(b_.CreatePtrAdd(first, at)); });
    }
  });
}

bool BodyEmitter::scatters_rows() const {
  for (std::size_t i = 0; i < body_.size(); ++i) {
    // A row that is skipped would skip this check too.
    if (body_[i].as<ir::inst::CheckIndex>() && varies_by_column_[i]) return false;
  }
  return body_.back().as<ir::inst::Scatter>() && !varies_by_column_[*index_of(body_.back())] &&
         spec_.operands[0].stride_kind != StrideKind::fixed;
}

void BodyEmitter::unless_row_is_skipped(const std::function<void()>& emit) {
  if (!scatters_rows()) return emit();
  Value* const index = b_.CreateExtractElement(hoisted(*index_of(body_.back())), std::uint64_t{0});
  codegen::only_if(b_, b_.CreateICmpULT(index, fn_.operands[0].index_size), emit);
}

void BodyEmitter::emit_at(const Columns& columns) {
  at_ = columns;
  fn_.prefetch_queued(columns.lanes * itemsize(spec_.operands[0].dtype));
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
  if (!spec_.has_narrow_rows) return otherwise();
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

Value* BodyEmitter::load_vector(Value* first, std::size_t operand, int lanes) {
  const auto& [dtype, kind] = spec_.operands[operand];
  return fn_.load(primitives().stored_type(dtype), lanes, first, kind,
                  fn_.operands[operand].column_stride);
}

Value* BodyEmitter::load_input(Value* first, std::size_t operand, int lanes) {
  // Short rows never reach the main loop.
  const int least_prefetched = std::max(2, spec_.lanes);
  if (spec_.prefetch_bytes > 0 && lanes >= least_prefetched &&
      spec_.operands[operand].stride_kind == StrideKind::unit) {
    Value* const ahead = spec_.prefetch_rows > 0
                             ? fn_.advance(first, fn_.constant(spec_.prefetch_rows),
                                           fn_.operands[operand].row_stride)
                             : b_.CreatePtrAdd(first, fn_.constant(spec_.prefetch_bytes));
    prefetch_vector(ahead, operand, lanes);
  }
  return load_vector(first, operand, lanes);
}

Value* BodyEmitter::load(std::size_t operand, int lanes) {
  return load_input(address(operand, at_.first), operand, lanes);
}

void BodyEmitter::prefetch_vector(Value* first, std::size_t operand, int lanes) {
  for (int at = 0; at < lanes * itemsize(spec_.operands[operand].dtype); at += cache_line_bytes) {
    fn_.prefetch(b_.CreatePtrAdd(first, fn_.constant(at)));
  }
}

void BodyEmitter::store(std::size_t operand, Value* value) {
  const auto& [dtype, kind] = spec_.operands[operand];
  Value* const pointer = address(operand, at_.first);
  if (at_.done != nullptr)
    value =
        b_.CreateSelect(done_lanes(at_, dtype), load_vector(pointer, operand, at_.lanes), value);
  if (at_.streaming) return fn_.stream(value, pointer, stream_alignment(dtype));
  fn_.store(value, pointer, kind, fn_.operands[operand].column_stride);
}

Value* BodyEmitter::indexed_address(std::size_t operand, Value* index, int lane) {
  return fn_.advance(address(operand, b_.CreateAdd(at_.first, fn_.constant(lane))), index,
                     fn_.operands[operand].index_stride);
}

Value* BodyEmitter::gathered_address(std::size_t operand, Value* indices, int lane) {
  Value* const last = b_.CreateSub(fn_.operands[operand].index_size, fn_.constant(1));
  Value* const index = b_.CreateExtractElement(indices, lane);
  return indexed_address(operand, b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, index, last),
                         lane);
}

Value* BodyEmitter::gather(std::size_t operand, Value* indices, int lanes) {
  llvm::Type* const element = primitives().stored_type(spec_.operands[operand].dtype);
  const auto address_in = [&](int lane) { return gathered_address(operand, indices, lane); };
  if (codegen::lanes_of(indices) == 1) return load_input(address_in(0), operand, lanes);
  return codegen::from_lanes(b_, lanes, [&](int lane) {
    return b_.CreateAlignedLoad(element, address_in(lane), llvm::Align(1));
  });
}

void BodyEmitter::scatter(Value* indices, Value* values) {
  const auto& [dtype, kind] = spec_.operands[0];
  const FunctionBuilder::Operand& target = fn_.operands[0];
  llvm::Type* const element = primitives().stored_type(dtype);
  const int lanes = codegen::lanes_of(values);
  if (scatters_rows()) {
    Value* const pointer =
        indexed_address(0, b_.CreateExtractElement(indices, std::uint64_t{0}), 0);
    Value* const old = fn_.load(element, lanes, pointer, kind, target.column_stride);
    Value* result = scattered(old, values);
    if (at_.done != nullptr) result = b_.CreateSelect(done_lanes(at_, dtype), old, result);
    return fn_.store(result, pointer, kind, target.column_stride);
  }
  // A branch around the lanes that write nothing would often be mispredicted, so they write to
  // spare memory.
  for (int lane = 0; lane < lanes; ++lane) {
    Value* const index = b_.CreateExtractElement(indices, lane % codegen::lanes_of(indices));
    Value* writes = b_.CreateICmpULT(index, target.index_size);
    if (at_.done != nullptr)
      writes = b_.CreateAnd(writes, b_.CreateICmpSLE(at_.done, fn_.constant(lane)));
    Value* const pointer = b_.CreateSelect(writes, indexed_address(0, index, lane),
                                           fn_.moved(spare_, b_.getInt64Ty(), lane));
    if (auto* const choice = llvm::dyn_cast<llvm::Instruction>(pointer))
      choice->setMetadata(llvm::LLVMContext::MD_unpredictable,
                          llvm::MDNode::get(b_.getContext(), {}));
    fn_.store(scattered(fn_.load(element, 1, pointer), codegen::part_of(b_, values, lane, 1)),
              pointer);
  }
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

void BodyEmitter::report(std::size_t word, Failures failures) {
  Value* failing = failures.failing;
  // In place, the lanes that are done have read results and not inputs.
  if (at_.done != nullptr)
    failing = b_.CreateAnd(failing, b_.CreateNot(done_lanes(at_, failures.dtype)));
  const auto set_word = [&] {
    Value* const flag = failures.index != nullptr
                            ? first_failing(failing, b_.CreateSub(failures.index, failures.low))
                            : fn_.constant(1);
    b_.CreateAlignedStore(flag, fn_.word_address(word), llvm::Align(8))
        ->setAtomic(llvm::AtomicOrdering::Monotonic);
  };
  codegen::only_if(b_, b_.CreateOrReduce(failing), set_word, codegen::Likelihood::rare);
}

}  // namespace ridgeline::cpu
