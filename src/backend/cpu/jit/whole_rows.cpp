// Long rows that `memmove` or `memset` can write. Those can fill a cache line without first reading
// it, which no vector store can do unless it also bypasses the cache.

#include <algorithm>

#include "backend/cpu/jit/body.h"
#include "ir/queries.h"

namespace ridgeline::cpu {
namespace {

using llvm::Value;
namespace inst = ir::inst;

/// A row that has one value, except perhaps in the column whose count equals a label. The rows of
/// `one_hot` and of `nll_loss`'s gradient are such.
struct UniformRow {
  struct Exception {
    std::size_t counted;  ///< the operand
    std::int32_t label;   ///< the instruction, which is the same along the row
  };
  std::optional<Exception> exception{};
};

bool applies(const ir::Instruction& instruction, ir::Primitive primitive) {
  return instruction.as<inst::Apply>() && instruction.as<inst::Apply>()->primitive == primitive;
}

/// `varies` says which instructions change along the row.
std::optional<UniformRow> as_uniform_row(const CodeSpec& spec, const std::vector<bool>& varies) {
  UniformRow row;
  // For each value that goes up by one with each column, its counted operand.
  std::vector<std::optional<std::size_t>> counts(spec.body.size());
  for (std::size_t i = 0; i < spec.body.size(); ++i) {
    const ir::Instruction& it = spec.body[i];
    if (!varies[i]) continue;
    const auto count = std::ranges::find_if(it.inputs, [&](auto at) { return !!counts[at]; });
    if (const auto* const read = it.as<inst::Count>()) {
      if (spec.operands[read->operand].stride_kind != StrideKind::unit) return std::nullopt;
      counts[i] = read->operand;
    } else if (count == it.inputs.end()) {
      if (!it.as<inst::Apply>() && i + 1 < spec.body.size()) return std::nullopt;
    } else if (applies(it, ir::Primitive::cast) && it.dtype == DType::int32) {
      counts[i] = counts[*count];
    } else if (applies(it, ir::Primitive::equal) && !row.exception) {
      const std::int32_t label = it.inputs[count == it.inputs.begin() ? 1 : 0];
      if (varies[label]) return std::nullopt;
      row.exception = {*counts[*count], label};
    } else {
      return std::nullopt;
    }
  }
  return row;
}

}  // namespace

void BodyEmitter::unless_row_is_whole(const std::function<void()>& emit) {
  if (!spec_.whole_rows || !body_.back().as<inst::Store>() ||
      spec_.operands[0].stride_kind != StrideKind::unit)
    return emit();
  const std::int32_t stored = body_.back().inputs[0];
  const DType dtype = body_.back().dtype;
  const auto bytes = [&] { return b_.CreateMul(fn_.columns, fn_.constant(itemsize(dtype))); };
  at_ = {fn_.constant(0), 1};

  const auto is_only_moved = [&](const auto* read) {
    return read != nullptr && spec_.operands[read->operand].stride_kind == StrideKind::unit &&
           std::ranges::count(varies_by_column_, true) == 2;
  };
  // Loading a bool turns any other byte than 0 into 1.
  if (const auto* const read = body_[stored].as<inst::Load>();
      is_only_moved(read) && dtype != DType::bool_) {
    b_.CreateMemMove(row_[0], {}, row_[read->operand], {}, bytes());
    return;
  }
  if (const auto* const read = body_[stored].as<inst::Gather>(); is_only_moved(read)) {
    Value* const source = gathered_address(read->operand, hoisted(body_[stored].inputs[0]), 0);
    b_.CreateMemMove(row_[0], {}, source, {}, bytes());
    return;
  }

  const std::optional<UniformRow> row = as_uniform_row(spec_, varies_by_column_);
  if (!row) return emit();
  Value* exception = fn_.columns;
  if (row->exception) {
    // An int32 label meets the count modulo 2^32, which no row that is set here is longer than.
    Value* const label = b_.CreateExtractElement(hoisted(row->exception->label), std::uint64_t{0});
    Value* const first = b_.CreateTrunc(first_count(row->exception->counted), label->getType());
    exception = b_.CreateZExt(b_.CreateSub(label, first), b_.getInt64Ty());
  }
  // The row's value is that of its first column, or of its second if the first is the exception.
  at_ = {b_.CreateZExt(b_.CreateIsNull(exception), b_.getInt64Ty()), 1};
  for (std::size_t i = 0; i + 1 < body_.size(); ++i) {
    if (varies_by_column_[i]) codegen::BodyEmitter::emit(i, 1);
  }
  Value* const value = hoisted(stored);
  Value* const is_zero = b_.CreateIsNull(
      b_.CreateBitCast(value, b_.getIntNTy(value->getType()->getScalarSizeInBits())));
  const auto set = [&] {
    b_.CreateMemSet(row_[0], b_.getInt8(0), bytes(), {});
    if (!row->exception) return;
    codegen::only_if(b_, b_.CreateICmpULT(exception, fn_.columns),
                     [&] { emit_at({exception, 1}); });
  };
  Value* const fits = b_.CreateICmpSLE(fn_.columns, fn_.constant(UINT32_MAX));
  fn_.branch(b_.CreateAnd(is_zero, fits), set, emit);
}

}  // namespace ridgeline::cpu
