// The operations that have been recorded and have not run.
#pragma once

#include <vector>

#include "jit/kernels.h"

namespace ridgeline::python::jit {

class Pending {
 public:
  /// Is called before a kernel runs.
  using Observer = std::function<void(std::span<Operation* const>, const KernelCall&)>;

  bool empty() const { return operations_.empty(); }
  std::size_t size() const { return operations_.size(); }
  /// Whether it writes to memory that is computed, so that running it twice would be wrong.
  bool writes_computed_memory() const;
  /// Whether it keeps memory of at least `bytes` that Python has dropped, and NumPy would free.
  bool has_orphan(std::int64_t bytes) const;

  void add(Operation operation);
  /// Takes back the last one, which must not have written anything.
  void remove_last();

  // These return whether a new plan was needed. If they throw, all is still pending.

  /// Runs everything, and stores the results that Python still holds.
  bool run_all(const Observer& observer);
  /// Computes at least `wanted`. Other results stay pending if that can save storing them.
  bool run_for(std::span<Memory* const> wanted, const Observer& observer);

  /// Drops everything, and leaves the arrays that were not computed empty.
  void abandon();

 private:
  using Selection = Few<Operation*, 32>;

  Few<Memory*, 8> live_results() const;
  Selection needed_for(std::span<Memory* const> wanted);
  Few<Store> stores_for(std::span<Memory* const> wanted, const Selection& selection) const;
  void note_uses(const Operation& operation);
  void keep_only(const Selection& selection);

  std::vector<Operation> operations_;
  /// The computed memory that they use, each with a reference to its root.
  std::vector<std::pair<std::shared_ptr<Memory>, nb::object>> used_;
};

}  // namespace ridgeline::python::jit
