#include "backend/cuda/jit/body.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>

#include "backend/cuda/jit/libdevice.h"
#include "core/gpu/context.h"
#include "ir/queries.h"

namespace ridgeline::cuda {
namespace {

using codegen::Builder;
using codegen::from_lanes;
using codegen::lanes_of;
using codegen::vector_of;

using llvm::Value;

/// PTX moves at most four values at once, so small elements travel packed in 32-bit integers.
struct Packing {
  Packing(Builder& builder, DType dtype, int lanes)
      : element_bits(static_cast<int>(8 * itemsize(dtype))),
        per_word(std::clamp(32 / element_bits, 1, lanes)),
        words(lanes / per_word),
        word_type(builder.getIntNTy(element_bits * per_word)),
        alignment(itemsize(dtype) * lanes) {}

  std::uint64_t shift(int lane) const {
    return std::uint64_t{1} * (lane % per_word) * element_bits;
  }

  int element_bits;
  int per_word;
  int words;
  llvm::Type* word_type;
  llvm::Align alignment;
};

/// The instruction that rounds two values at once runs at four times the rate of that for one.
codegen::Lanes narrow_in_pairs(codegen::Lanes x, DType to) {
  Builder& b = *x.b;
  const llvm::Intrinsic::ID round =
      to == DType::float16 ? llvm::Intrinsic::nvvm_ff2f16x2_rn : llvm::Intrinsic::nvvm_ff2bf16x2_rn;
  const int lanes = lanes_of(x.value);
  Value* pair = nullptr;
  return x.with(from_lanes(b, lanes, [&](int lane) {
    if (lane % 2 == 1) return b.CreateTrunc(b.CreateLShr(pair, 16), b.getInt16Ty());
    Value* const high = b.CreateExtractElement(x.value, std::min(lane + 1, lanes - 1));
    Value* const low = b.CreateExtractElement(x.value, lane);
    pair = b.CreateBitCast(b.CreateIntrinsic(round, {}, {high, low}), b.getInt32Ty());
    return b.CreateTrunc(pair, b.getInt16Ty());
  }));
}

}  // namespace

BodyEmitter::BodyEmitter(FunctionBuilder& fn, std::size_t stage, Value* active)
    : codegen::BodyEmitter(fn.builder, fn.spec.stages[stage].body,
                           {fn.builder, true, call_libdevice, {.narrow = narrow_in_pairs}}, 1),
      fn_(fn),
      spec_(fn.spec),
      active_(active),
      varies_(body_.size(), true) {
  prepare_draws();
}

Value* BodyEmitter::address(std::size_t operand, Value* offset, int lane) {
  offset = b_.CreateAdd(offset, b_.CreateMul(fn_.column_stride(operand), fn_.constant(lane)));
  return b_.CreateGEP(primitives().stored_type(spec_.operands[operand].dtype),
                      fn_.parameter(fn_.at.address(operand)), offset);
}

bool BodyEmitter::is_one_access(std::size_t operand, int lanes) const {
  return lanes > 1 && spec_.operands[operand].stride_kind == StrideKind::unit;
}

Value* BodyEmitter::load_at(std::size_t operand, Value* offset, int lanes) {
  const DType dtype = spec_.operands[operand].dtype;
  llvm::Type* const element = primitives().stored_type(dtype);
  if (!is_one_access(operand, lanes)) {
    const int distinct = spec_.operands[operand].stride_kind == StrideKind::fixed ? 1 : lanes;
    const auto one = [&](int lane) {
      return b_.CreateLoad(element, address(operand, offset, lane));
    };
    return codegen::resize(b_, from_lanes(b_, distinct, one), lanes);
  }
  const Packing packing(b_, dtype, lanes);
  llvm::Type* const word = packing.per_word > 1 ? packing.word_type : element;
  return b_.CreateAlignedLoad(packing.words > 1 ? vector_of(word, packing.words) : word,
                              address(operand, offset), packing.alignment);
}

Value* BodyEmitter::load(std::size_t operand, int lanes) {
  Value* const words = loaded_[operand];
  const DType dtype = spec_.operands[operand].dtype;
  const Packing packing(b_, dtype, lanes);
  if (!is_one_access(operand, lanes) || packing.per_word == 1) return words;
  return from_lanes(b_, lanes, [&](int lane) {
    Value* const holder =
        packing.words > 1 ? b_.CreateExtractElement(words, lane / packing.per_word) : words;
    return b_.CreateTrunc(b_.CreateLShr(holder, packing.shift(lane)),
                          primitives().stored_type(dtype));
  });
}

void BodyEmitter::store_at(std::size_t operand, Value* offset, Value* packed, int lanes) {
  if (is_one_access(operand, lanes)) {
    b_.CreateAlignedStore(packed, address(operand, offset),
                          Packing(b_, spec_.operands[operand].dtype, lanes).alignment);
    return;
  }
  for (int lane = 0; lane < lanes; ++lane) {
    b_.CreateStore(b_.CreateExtractElement(packed, lane), address(operand, offset, lane));
  }
}

void BodyEmitter::store(std::size_t operand, Value* stored) {
  stored_[operand] = pack(operand, stored);
}

Value* BodyEmitter::pack(std::size_t operand, Value* stored) {
  const int lanes = lanes_of(stored);
  const Packing packing(b_, spec_.operands[operand].dtype, lanes);
  const auto word = [&](int index) {
    Value* bits = llvm::Constant::getNullValue(packing.word_type);
    for (int lane = index * packing.per_word; lane < (index + 1) * packing.per_word; ++lane) {
      Value* const element =
          b_.CreateZExt(b_.CreateExtractElement(stored, lane), packing.word_type);
      bits = b_.CreateOr(b_.CreateShl(element, packing.shift(lane)), bits);
    }
    return bits;
  };
  if (!is_one_access(operand, lanes) || packing.per_word == 1) return stored;
  return packing.words > 1 ? from_lanes(b_, packing.words, word) : word(0);
}

Loaded BodyEmitter::load_inputs(const Offsets& offsets, int lanes) {
  Loaded loaded(offsets.size(), nullptr);
  for (const ir::Instruction& instruction : body_) {
    const auto* const it = instruction.as<ir::inst::Load>();
    if (it && !spec_.operands[it->operand].staged)
      loaded[it->operand] = load_at(it->operand, offsets[it->operand], lanes);
  }
  return loaded;
}

Value* BodyEmitter::count(std::size_t operand, int lane) {
  Value* const distance = b_.CreateMul(fn_.column_stride(operand), fn_.constant(lane));
  return b_.CreateAdd(fn_.parameter(fn_.at.address(operand)),
                      b_.CreateSExt(b_.CreateAdd(offsets_[operand], distance), b_.getInt64Ty()));
}

Value* BodyEmitter::counts(std::size_t operand, int lanes) {
  const int distinct = spec_.operands[operand].stride_kind == StrideKind::fixed ? 1 : lanes;
  return codegen::resize(
      b_, from_lanes(b_, distinct, [&](int lane) { return count(operand, lane); }), lanes);
}

Value* BodyEmitter::indexed_address(std::size_t operand, Value* index, int lane) {
  return b_.CreateGEP(primitives().stored_type(spec_.operands[operand].dtype),
                      address(operand, offsets_[operand], lane),
                      b_.CreateMul(index, fn_.parameter(fn_.at.indexed(operand) + 1)));
}

Value* BodyEmitter::gather(std::size_t operand, Value* indices, int lanes) {
  Value* const last = b_.CreateSub(fn_.parameter(fn_.at.indexed(operand)), b_.getInt64(1));
  indices = codegen::resize(b_, indices, lanes);
  return from_lanes(b_, lanes, [&](int lane) {
    Value* const index = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin,
                                                  b_.CreateExtractElement(indices, lane), last);
    return b_.CreateLoad(primitives().stored_type(spec_.operands[operand].dtype),
                         indexed_address(operand, index, lane));
  });
}

// A grid that scatters has one lane.
void BodyEmitter::scatter(Value* indices, Value* values) {
  Value* const index = b_.CreateExtractElement(indices, std::uint64_t{0});
  codegen::only_if(b_, b_.CreateICmpULT(index, fn_.parameter(fn_.at.indexed(0))), [&] {
    Value* const pointer = indexed_address(0, index, 0);
    llvm::Type* const element = primitives().stored_type(spec_.operands[0].dtype);
    Value* const old = b_.CreateVectorSplat(1, b_.CreateLoad(element, pointer));
    b_.CreateStore(b_.CreateExtractElement(scattered(old, values), std::uint64_t{0}), pointer);
  });
}

void BodyEmitter::report(std::size_t word, Failures failures) {
  const auto set = [&](std::size_t offset, Value* value) {
    b_.CreateStore(value, b_.CreatePtrAdd(fn_.parameter(fn_.at.fault()), b_.getInt64(offset)),
                   /*isVolatile=*/true);
  };
  const auto set_record = [&] {
    if (failures.index != nullptr) {
      codegen::only_if(b_, b_.CreateIsNull(read_word(word)),
                       [&] { fn_.fail_assertion("an index is out of range"); });
      set(offsetof(FaultRecord, value), first_failing(failures.failing, failures.index));
      set(offsetof(FaultRecord, size), first_failing(failures.failing, failures.size));
    }
    set(offsetof(FaultRecord, code), read_word(word));
  };
  Value* const fails = b_.CreateOrReduce(failures.failing);
  codegen::only_if(b_, active_ != nullptr ? b_.CreateAnd(active_, fails) : fails, set_record,
                   codegen::Likelihood::rare);
}

void BodyEmitter::start_row(const Offsets& offsets, const Loaded& loaded) {
  offsets_ = offsets;
  loaded_ = loaded;
  varies_ = ir::varying(
      body_, [&](std::size_t k) { return spec_.operands[k].stride_kind != StrideKind::fixed; });
  for (std::size_t i = 0; i < body_.size(); ++i) {
    if (!varies_[i]) hoist(i, spec_.lanes);
  }
}

Loaded BodyEmitter::evaluate(const Offsets& offsets, const Loaded& loaded, int lanes) {
  offsets_ = offsets;
  loaded_ = loaded;
  stored_.assign(spec_.operands.size(), nullptr);
  for (std::size_t i = 0; i < body_.size(); ++i) {
    if (varies_[i]) emit(i, lanes);
  }
  return stored_;
}

void BodyEmitter::compute(const Offsets& offsets, const Loaded& loaded, int lanes) {
  const Loaded stored = evaluate(offsets, loaded, lanes);
  for (std::size_t k = 0; k < stored.size(); ++k) {
    if (stored[k] != nullptr) store_at(k, offsets[k], stored[k], lanes);
  }
}

}  // namespace ridgeline::cuda
