// The operations that have been recorded and have not run.
//
// Running them takes no more memory than NumPy would have needed at some time in this call. An
// orphan is what most adds to it: an array that Python has dropped, and that they still read.
#pragma once

#include <vector>

#include "jit/kernels.h"

namespace ridgeline::python::jit {

class Pending {
 public:
  /// Is called once a kernel is planned, and before it runs.
  using Observer = std::function<void(std::span<Operation* const>, const KernelCall&)>;

  Pending(StandIns& stand_ins, Observer observer);

  bool empty() const { return operations_.empty(); }
  std::size_t size() const { return operations_.size(); }
  bool uses_arguments() const;
  /// Whether the orphans are large.
  bool has_orphans() const;
  /// Whether they are even larger than the results that NumPy would be holding in their place.
  bool holds_more_than_numpy() const;

  /// Whether its partial results are small beside the call's arrays. Splitting a kernel cannot
  /// shrink those, and a sum down columns of bytes has a quarter of their size.
  bool has_room_for(const Outline& outline) const;

  /// Its results must be stand-ins already.
  void add(Operation operation);
  /// Takes back the last one, which must not have written anything.
  void remove_last();

  // If these throw, what has not run is still pending. A last operation that can fail also throws
  // if it would need too much memory.

  /// Runs everything, and stores the results that Python still holds.
  void run_all();
  /// Computes at least `wanted`. Other results stay pending if that can save storing them.
  void run_for(std::span<Memory* const> wanted);

  /// Drops everything, and leaves the arrays that were not computed empty.
  void abandon();
  /// Call as the stand-ins become plain, after which nothing is known of NumPy's memory.
  void forget_peak() { numpy_peak_ = 0; }

 private:
  using Selection = Few<Operation*, 32>;
  using Memories = Few<Memory*, 8>;

  std::int64_t orphan_bytes() const;
  /// Raises `numpy_peak_` to what NumPy would hold now, less `reused` bytes.
  void note_peak(std::int64_t reused = 0);
  Memories live_results() const;
  Selection needed_for(std::span<Memory* const> wanted);
  Few<Store> stores_for(std::span<Memory* const> wanted, std::span<Operation* const> now,
                        std::span<Operation* const> later) const;
  /// Whether memory allows the call, which leaves these stores.
  bool fits(KernelCall& call, std::span<const Store> stores) const;
  bool try_to_run_first(std::size_t count, const Selection& selection);
  /// Makes the operations' inputs point to the memory that these results now have.
  void rebind(std::span<Memory* const> computed);
  void note_uses(const Operation& operation);
  void keep_only(std::span<Operation* const> selection);

  StandIns& stand_ins_;
  Observer observer_;
  std::vector<Operation> operations_;
  /// The computed memory that they use, each with a reference to its root.
  std::vector<std::pair<std::shared_ptr<Memory>, nb::object>> used_;
  /// The most bytes that the stand-ins would have had in NumPy. If it errs, it is too low.
  std::int64_t numpy_peak_ = 0;
};

}  // namespace ridgeline::python::jit
