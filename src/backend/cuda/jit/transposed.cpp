// The CUDA kernel for layouts that disagree. A thread block loads a tile of the crossing inputs
// with its threads along the rows, into shared memory. It then computes with its threads along the
// columns. So both halves touch neighbouring addresses together.

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {
namespace {

using codegen::Values;
using llvm::Value;

class TileEmitter {
 public:
  explicit TileEmitter(FunctionBuilder& fn) : fn_(fn), b_(fn.builder), spec_(fn.spec), body_(fn) {
    for (std::size_t k = 0; k < spec_.operands.size(); ++k) {
      if (!spec_.operands[k].staged) continue;
      const DType dtype = spec_.operands[k].dtype;
      llvm::Type* const element = body_.primitives().stored_type(dtype);
      llvm::Type* const type = llvm::ArrayType::get(
          element, std::uint64_t{1} * spec_.staging_pitch(dtype) * spec_.tile_columns);
      auto* const memory = new llvm::GlobalVariable(
          *fn.function->getParent(), type, false, llvm::GlobalValue::InternalLinkage,
          llvm::UndefValue::get(type), "staging" + std::to_string(k), nullptr,
          llvm::GlobalValue::NotThreadLocal, shared_space);
      memory->setAlignment(llvm::Align(8));
      staged_.push_back({k, element, memory});
    }
  }

  void emit() {
    const Values place = fn_.coordinates(fn_.first_item());
    corner_ = fn_.offsets_at(place);
    const auto left = [&](Value* size, Value* tiles, int side) {
      return b_.CreateSub(size, b_.CreateMul(tiles, fn_.constant(side)));
    };
    rows_left_ = left(fn_.index_parameter(fn_.at.rows()), place[spec_.rank - 2], spec_.tile_rows);
    columns_left_ = left(fn_.columns, place.back(), spec_.tile_columns);

    for (const Staging& staging : staged_) fill(staging);
    b_.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier0, {}, {});
    const int step = threads_per_block * spec_.unroll;
    codegen::loop(b_, fn_.constant(0), fn_.constant(area()), fn_.constant(step),
                  [&](Value* first) { compute(first); });
  }

 private:
  struct Staging {
    std::size_t operand;
    llvm::Type* element;
    Value* memory;
  };
  struct Cell {
    Value* row;
    Value* column;
    Value* exists;
    Offsets offsets;
    Loaded loaded{};
  };

  int area() const { return spec_.tile_rows * spec_.tile_columns; }

  /// This thread's element among those from `first` on.
  Cell cell(Value* first, bool along_rows) {
    Value* const index = b_.CreateAdd(first, fn_.thread);
    Value* const side = fn_.constant(along_rows ? spec_.tile_rows : spec_.tile_columns);
    Value* row = b_.CreateUDiv(index, side);
    Value* column = b_.CreateURem(index, side);
    if (along_rows) std::swap(row, column);
    return {
        row, column,
        b_.CreateAnd(b_.CreateICmpULT(row, rows_left_), b_.CreateICmpULT(column, columns_left_)),
        fn_.moved(corner_, column, row)};
  }

  Value* cell_address(const Staging& staging, const Cell& cell) {
    Value* const pitch = fn_.constant(spec_.staging_pitch(spec_.operands[staging.operand].dtype));
    return b_.CreateGEP(staging.element, staging.memory,
                        b_.CreateAdd(b_.CreateMul(cell.column, pitch), cell.row));
  }

  void fill(const Staging& staging) {
    std::vector<Cell> cells;
    for (int first = 0; first < area(); first += threads_per_block) {
      Cell& one = cells.emplace_back(cell(fn_.constant(first), true));
      one.loaded = codegen::when(b_, one.exists, [&] {
        return Values{body_.load_at(staging.operand, one.offsets[staging.operand], 1)};
      });
    }
    // A cell beyond the domain still has an address, which nobody reads.
    for (const Cell& one : cells) {
      b_.CreateStore(b_.CreateExtractElement(one.loaded[0], std::uint64_t{0}),
                     cell_address(staging, one));
    }
  }

  void compute(Value* first) {
    std::vector<Cell> cells;
    for (std::int64_t i = 0; i < spec_.unroll; ++i) {
      Cell& one =
          cells.emplace_back(cell(b_.CreateAdd(first, fn_.constant(i * threads_per_block)), false));
      one.loaded = codegen::when(b_, one.exists, [&] { return body_.load_inputs(one.offsets, 1); });
    }
    for (Cell& one : cells) {
      codegen::only_if(b_, one.exists, [&] {
        for (const Staging& staging : staged_) {
          one.loaded[staging.operand] =
              b_.CreateVectorSplat(1, b_.CreateLoad(staging.element, cell_address(staging, one)));
        }
        body_.compute(one.offsets, one.loaded, 1);
      });
    }
  }

  FunctionBuilder& fn_;
  codegen::Builder& b_;
  const GridSpec& spec_;
  BodyEmitter body_;
  std::vector<Staging> staged_;
  Offsets corner_;
  Value* rows_left_ = nullptr;
  Value* columns_left_ = nullptr;
};

}  // namespace

void emit_transposed(FunctionBuilder& fn) { TileEmitter(fn).emit(); }

}  // namespace ridgeline::cuda
