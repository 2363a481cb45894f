// The one emitter of bodies. A back end derives from it to say how operands and words are reached.
#pragma once

#include <functional>
#include <map>

#include "codegen/control.h"
#include "codegen/draws.h"
#include "codegen/primitives.h"
#include "ir/combiner.h"

namespace ridgeline::codegen {

class BodyEmitter {
 public:
  /// `register_lanes` is how many 64-bit values one of the target's registers holds.
  BodyEmitter(Builder& builder, const ir::Body& body, PrimitiveEmitter primitives,
              int register_lanes);
  virtual ~BodyEmitter() = default;

  PrimitiveEmitter& primitives() { return primitives_; }

  // For a body that reduces. The back end supplies the order, which ir::Reduced gives.

  /// What the body last gave its `inst::Reduce`.
  llvm::Value* reduced_value(int lanes) { return value_of(reduce_->inputs[0], lanes); }
  DType reduced_dtype() const { return body_[reduce_->inputs[0]].dtype; }
  /// The value of `reduced_dtype()` that changes no state.
  llvm::Value* identity(int lanes) { return spread(combiner_.identity, reduced_dtype(), lanes); }
  Values start_state(int lanes);
  Values update(Values state, llvm::Value* value);
  llvm::Value* finish(const Values& state) { return call(combiner_.finish, state)[0]; }
  llvm::Value* merge(llvm::Value* a, llvm::Value* b) { return call(combiner_.merge, {a, b})[0]; }
  // The same for a batch, which stays in `reduced_dtype()`. Its result is a value for `update`.
  Values start_batch(int lanes);
  Values update_batch(Values batch, llvm::Value* value);
  llvm::Value* finish_batch(const Values& batch) { return call(batch_combiner_.finish, batch)[0]; }

  // For a body that scans. The back end carries the result from each index to the next.
  llvm::Value* start_scan(int lanes) { return spread(combiner_.identity, scan_->dtype, lanes); }
  /// Before the body runs, the result so far; afterwards, the new one.
  llvm::Value* scanned = nullptr;

 protected:
  // What a back end supplies, for the elements that it is at. Values are as they lie in memory.
  virtual llvm::Value* load(std::size_t operand, int lanes) = 0;
  virtual void store(std::size_t operand, llvm::Value* value) = 0;
  /// `indices` has one lane if they are all the same. So has that of `scatter`.
  virtual llvm::Value* gather(std::size_t operand, llvm::Value* indices, int lanes) = 0;
  /// Writes `scattered` of each old value and the new one, in the order of the lanes.
  virtual void scatter(llvm::Value* indices, llvm::Value* values) = 0;
  virtual void prefetch(std::size_t /*operand*/, int /*lanes*/) {}
  /// The counts of a counted operand, as a vector of i64.
  virtual llvm::Value* counts(std::size_t operand, int lanes) = 0;
  /// The first of them, if each lane has the next; and otherwise null.
  virtual llvm::Value* first_of_consecutive(std::size_t operand, int lanes) = 0;
  /// As an i64.
  virtual llvm::Value* read_word(std::size_t word) = 0;
  /// A check's result for each lane. Those of `inst::CheckIndex` also have its inputs.
  struct Failures {
    llvm::Value* failing;
    DType dtype;  ///< of the checked value
    llvm::Value* index = nullptr;
    llvm::Value* low = nullptr;
    llvm::Value* size = nullptr;
  };
  /// Reports a check as failed if any lane does.
  virtual void report(std::size_t word, Failures failures) = 0;

  /// The lane of `values` that the first failure has. There must be one.
  llvm::Value* first_failing(llvm::Value* failing, llvm::Value* values);
  /// What a scatter writes over `old`. Both are as they lie in memory.
  llvm::Value* scattered(llvm::Value* old, llvm::Value* value);

  /// Emits the key schedules of the body's draws. Call it once, outside all loops.
  void prepare_draws();
  /// Emits the instruction at `position`, whose inputs must have been emitted.
  void emit(std::size_t position, int lanes);
  /// Emits one lane of it, and a broadcast to `lanes` for the loops within.
  void hoist(std::size_t position, int lanes);

  /// One lane of a value that was hoisted.
  llvm::Value* hoisted(std::int32_t position) const { return values_[position]; }

  Builder& b_;
  const ir::Body& body_;

 private:
  llvm::Value* value_of(std::int32_t position, int lanes);
  llvm::Value* check_index(const ir::Instruction& instruction, int lanes);
  llvm::Value* spread(Scalar value, DType dtype, int lanes);
  Values call(const ir::Combiner::Function& function, Values values);

  PrimitiveEmitter primitives_;
  int register_lanes_;
  std::map<std::int32_t, DrawEmitter> draws_;  ///< by the instruction that is their seed
  std::vector<LowBits> low_bits_;              ///< of each instruction
  bool has_bfloat16_;  ///< so numbers must meet the assumption of `low_bits_of`
  std::vector<llvm::Value*> values_;
  std::vector<llvm::Value*> broadcasts_;  ///< null unless hoisted; a bool is 0 or -1 in an int32
  const ir::Instruction* reduce_ = nullptr;
  const ir::Instruction* scan_ = nullptr;
  ir::Combiner combiner_;
  ir::Combiner batch_combiner_;
};

/// Takes values into partial results: directly, or by way of a batch.
struct Batcher {
  Values add(const Values& so_far, llvm::Value* value) const;
  /// `fill` calls `add` for the next values, of which a batch must hold all.
  Values take(const Values& state, const std::function<Values(const Values&)>& fill) const;

  BodyEmitter& body;
  int batch;  ///< that of ir::Reduced
};

}  // namespace ridgeline::codegen
