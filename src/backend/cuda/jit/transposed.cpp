// The CUDA kernel for layouts that disagree. A thread block loads a tile of the crossing inputs
// with its vectors down the columns, into shared memory. It then computes with its vectors along
// the rows. So both halves touch neighbouring addresses together.

#include "backend/cuda/jit/body.h"

namespace ridgeline::cuda {
namespace {

using codegen::Values;
using llvm::Value;

class TileEmitter {
 public:
  explicit TileEmitter(FunctionBuilder& fn) : fn_(fn), b_(fn.builder), spec_(fn.spec), body_(fn) {
    const Values place = fn_.coordinates(fn_.first_item());
    corner_ = fn_.offsets_at(place);
    const auto left = [&](Value* size, Value* tiles, int side) {
      return b_.CreateSub(size, b_.CreateMul(tiles, fn_.constant(side)));
    };
    rows_left_ = left(fn_.index_parameter(fn_.at.rows()), place[spec_.rank - 2], spec_.tile.rows);
    columns_left_ = left(fn_.columns, place.back(), spec_.tile.columns);
  }

  /// All loads start before the first is waited for.
  void emit() {
    std::vector<Staging> staged;
    for (std::size_t k = 0; k < spec_.operands.size(); ++k) {
      if (spec_.operands[k].staged) staged.push_back(start_staging(k));
    }
    std::vector<Cell> cells = cells_for(staged.front().dtype, false);
    for (Cell& cell : cells) {
      cell.loaded = codegen::when(b_, cell.exists,
                                  [&] { return body_.load_inputs(cell.offsets, spec_.lanes); });
    }
    for (const Staging& staging : staged) fill(staging);
    fn_.barrier();
    for (Cell& cell : cells) {
      codegen::only_if(b_, cell.exists, [&] {
        for (const Staging& staging : staged) cell.loaded[staging.operand] = read(staging, cell);
        body_.compute(cell.offsets, cell.loaded, spec_.lanes);
      });
    }
  }

 private:
  /// Where one of this thread's vectors starts.
  struct Cell {
    Value* row;
    Value* column;
    Value* exists;
    Offsets offsets;
    Loaded loaded{};
  };
  struct Staging {
    std::size_t operand;
    DType dtype;
    Value* memory;
    std::vector<Cell> cells;
  };

  /// A warp takes as much of a line as the banks hold side by side, in each of several lines. A
  /// line is a column if `down`, and else a row.
  std::vector<Cell> cells_for(DType dtype, bool down) {
    const int lanes = down ? spec_.tile.lanes : spec_.lanes;
    const int lines = down ? spec_.tile.columns : spec_.tile.rows;
    const int vectors = (down ? spec_.tile.rows : spec_.tile.columns) / lanes;
    const int across = std::clamp(bank_row_bytes / static_cast<int>(lanes * itemsize(dtype)), 1,
                                  std::min(vectors, warp_size));
    const auto locate = [&](Value* number) {
      Value* line = b_.CreateURem(b_.CreateUDiv(number, fn_.constant(across)), fn_.constant(lines));
      Value* const strip = b_.CreateUDiv(number, fn_.constant(std::int64_t{across} * lines));
      Value* const vector = b_.CreateAdd(b_.CreateMul(strip, fn_.constant(across)),
                                         b_.CreateURem(number, fn_.constant(across)));
      Value* along = b_.CreateMul(vector, fn_.constant(lanes));
      return down ? std::pair(along, line) : std::pair(line, along);
    };
    // All these counts are powers of two, so the thread's part and the constant part simply add.
    const auto [own_row, own_column] = locate(fn_.thread);
    const Offsets own = fn_.moved(corner_, own_column, own_row);
    std::vector<Cell> cells;
    for (int first = 0; first < lines * vectors; first += spec_.threads) {
      const auto [rows, columns] = locate(fn_.constant(first));
      Value* const row = b_.CreateNSWAdd(own_row, rows);
      Value* const column = b_.CreateNSWAdd(own_column, columns);
      cells.push_back(
          {row, column,
           b_.CreateAnd(b_.CreateICmpULT(row, rows_left_), b_.CreateICmpULT(column, columns_left_)),
           fn_.moved(own, columns, rows)});
    }
    return cells;
  }

  /// Shared memory is written in whole banks, which the padding keeps aligned.
  std::int64_t piece_bytes(DType dtype) const {
    return std::max(itemsize(dtype), std::min<std::int64_t>(4, itemsize(dtype) * spec_.tile.lanes));
  }

  Staging start_staging(std::size_t operand) {
    const DType dtype = spec_.operands[operand].dtype;
    Staging staging{operand, dtype, fn_.shared_memory(spec_.tile.bytes(dtype)),
                    cells_for(dtype, true)};
    const std::int64_t bytes = itemsize(dtype) * spec_.tile.lanes;
    llvm::Type* const pieces = codegen::vector_of(b_.getIntNTy(8 * piece_bytes(dtype)),
                                                  static_cast<int>(bytes / piece_bytes(dtype)));
    for (Cell& cell : staging.cells) {
      cell.loaded = codegen::when(b_, cell.exists, [&] {
        return Values{b_.CreateAlignedLoad(pieces, body_.address(operand, cell.offsets[operand]),
                                           llvm::Align(bytes))};
      });
    }
    return staging;
  }

  Value* shared_address(const Staging& staging, const Cell& cell) {
    Value* top = b_.CreateMul(cell.column, fn_.constant(spec_.tile.rows));
    for (const auto [columns, elements] : spec_.tile.padding(staging.dtype)) {
      top = b_.CreateAdd(top, b_.CreateMul(b_.CreateUDiv(cell.column, fn_.constant(columns)),
                                           fn_.constant(elements)));
    }
    return b_.CreateGEP(body_.primitives().stored_type(staging.dtype), staging.memory,
                        b_.CreateAdd(top, cell.row));
  }

  /// A cell beyond the domain still has an address, which nobody reads.
  void fill(const Staging& staging) {
    for (const Cell& cell : staging.cells) {
      Value* const first = shared_address(staging, cell);
      for (int i = 0; i < codegen::lanes_of(cell.loaded[0]); ++i) {
        b_.CreateStore(b_.CreateExtractElement(cell.loaded[0], i),
                       b_.CreatePtrAdd(first, fn_.constant(i * piece_bytes(staging.dtype))));
      }
    }
  }

  Value* read(const Staging& staging, const Cell& cell) {
    llvm::Type* const element = body_.primitives().stored_type(staging.dtype);
    Value* const first = shared_address(staging, cell);
    return codegen::from_lanes(b_, spec_.lanes, [&](std::int64_t lane) {
      return b_.CreateLoad(
          element,
          b_.CreateGEP(element, first, fn_.constant(spec_.tile.start_of(lane, staging.dtype))));
    });
  }

  FunctionBuilder& fn_;
  codegen::Builder& b_;
  const GridSpec& spec_;
  BodyEmitter body_;
  Offsets corner_;
  Value* rows_left_ = nullptr;
  Value* columns_left_ = nullptr;
};

}  // namespace

void emit_transposed(FunctionBuilder& fn) { TileEmitter(fn).emit(); }

}  // namespace ridgeline::cuda
