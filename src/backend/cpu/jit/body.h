// A body at one place in a function's loops. Each kind of nest decides which places, in which
// order.
#pragma once

#include "backend/cpu/jit/function.h"
#include "codegen/body.h"

namespace ridgeline::cpu {

/// The neighbouring columns of a row that one vector holds.
struct Columns {
  llvm::Value* first;
  int lanes;
  bool streaming = false;
  llvm::Value* done = nullptr;  ///< how many leading lanes hold their results already, if any may
};

class BodyEmitter final : public codegen::BodyEmitter {
 public:
  /// Emits what is the same for all elements.
  explicit BodyEmitter(FunctionBuilder& fn);

  /// Emits what is the same along a row.
  void start_row(llvm::Value* row);
  /// Prefetches the rows that a later row will gather or scatter, which no hardware can foresee.
  /// It comes before `start_row`.
  void prefetch_indexed_rows(llvm::Value* row);
  /// Runs `emit`, unless the body scatters whole rows and this one's index is out of range.
  void unless_row_is_skipped(const std::function<void()>& emit);
  /// Runs `emit`, unless the row is long and the C library can write it: it is only copied or
  /// gathered, or it is zero in all columns but one.
  void unless_row_is_whole(const std::function<void()>& emit);
  /// Emits the rest, for these columns of the current row.
  void emit_at(const Columns& columns);

  /// Covers a row with an unrolled main loop, and then with single vectors. The last of those ends
  /// on the last column, and so may overlap the one before. The row must fill one vector.
  void in_vectors(const std::function<void(const Columns&)>& emit);
  /// Runs `emit` on single elements if there are fewer columns than lanes, and else `otherwise`.
  void unless_narrow(const std::function<void(const Columns&)>& emit,
                     const std::function<void()>& otherwise);

  /// Of an operand's element in the current row.
  llvm::Value* address(std::size_t operand, llvm::Value* column, bool is_counted = false);
  int main_lanes() const { return spec_.lanes * spec_.unroll; }
  int stream_alignment(DType dtype) const;
  /// Which lanes are done, as a vector of i1 that suits elements of `dtype`.
  llvm::Value* done_lanes(const Columns& columns, DType dtype);

 private:
  llvm::Value* load(std::size_t operand, int lanes) override;
  void store(std::size_t operand, llvm::Value* value) override;
  llvm::Value* gather(std::size_t operand, llvm::Value* indices, int lanes) override;
  void scatter(llvm::Value* indices, llvm::Value* values) override;
  void prefetch(std::size_t operand, int lanes) override {
    prefetch_vector(address(operand, at_.first), operand, lanes);
  }
  llvm::Value* counts(std::size_t operand, int lanes) override;
  llvm::Value* first_of_consecutive(std::size_t operand, int lanes) override;
  llvm::Value* read_word(std::size_t word) override;
  void report(std::size_t word, Failures failures) override;

  /// Whether each row goes to one index, so that vectors can be scattered whole.
  bool scatters_rows() const;
  /// Of an indexed operand's element in one lane of the current columns.
  llvm::Value* indexed_address(std::size_t operand, llvm::Value* index, int lane);
  /// The same for that lane of `indices`, which is first brought into range.
  llvm::Value* gathered_address(std::size_t operand, llvm::Value* indices, int lane);

  /// The elements of an operand's row from `first` on.
  llvm::Value* load_vector(llvm::Value* first, std::size_t operand, int lanes);
  /// The same, with the prefetch that the plan asks for.
  llvm::Value* load_input(llvm::Value* first, std::size_t operand, int lanes);
  llvm::Value* first_count(std::size_t operand);
  void prefetch_vector(llvm::Value* first, std::size_t operand, int lanes);

  FunctionBuilder& fn_;
  const CodeSpec& spec_ = fn_.spec;
  std::vector<bool> varies_by_row_;  ///< of each instruction
  std::vector<bool> varies_by_column_;
  std::vector<llvm::Value*> row_;  ///< each operand's address at the start of the current row
  Columns at_;
  llvm::Value* spare_ = nullptr;  ///< memory for the lanes of a scatter that write nothing
};

}  // namespace ridgeline::cpu
