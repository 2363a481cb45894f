// One kernel for a list of recorded operations, cached by their structure.
#pragma once

#include "jit/recipes.h"
#include "runtime/executable.h"

namespace ridgeline::python::jit {

/// An array or a number that an operation takes.
struct Input {
  Scalar number{};
  Tensor tensor{};                   ///< undefined for a number
  std::shared_ptr<Memory> memory{};  ///< null for an array that is no stand-in
  std::int64_t offset = 0;           ///< in elements, from the root of memory that is not computed

  bool is_pending() const { return memory != nullptr && !memory->is_computed(); }
  Argument argument() const { return tensor.defined() ? Argument(tensor) : Argument(number); }
};

struct Operation {
  std::shared_ptr<const Outline> outline;
  Few<Input, 3> inputs;
  Few<std::shared_ptr<Memory>, 1> results;  ///< one for each of the outline's outputs
  bool is_elementwise = false;
  /// Set once a kernel has computed it in passing. Running it again sets the flag.
  std::shared_ptr<bool> is_repeated{};
};

/// A result that a kernel must leave in memory.
struct Store {
  Memory* memory;
  /// If it is not null, the result overwrites this memory, once `last_use` has run.
  Memory* donor = nullptr;
  const Operation* last_use = nullptr;
};

/// One call of such a kernel. Sizes, strides and numbers are among its arguments, so a loop's next
/// iteration and the function's next call find the same kernel.
class KernelCall {
 public:
  /// The operations are in the program's order, and must outlive this.
  KernelCall(std::span<Operation* const> operations, std::span<const Store> stores);
  KernelCall(const KernelCall&) = delete;

  /// Belongs to the kernel: whether what it computed in passing has been needed again.
  const std::shared_ptr<bool>& is_repeated() const { return cached_.is_repeated; }
  const KernelImpl* kernel() const { return cached_.kernel.get(); }
  /// The bytes that its loops read and write.
  std::int64_t traffic() const;

  // Other threads may run during these two. Signal handlers wait, as they do for NumPy, since they
  // could not finish what an exception of theirs had interrupted.

  /// The memory that it needs beside its results.
  std::int64_t scratch_bytes() { return plan().effects().scratch_bytes; }
  /// Gives each stored result its elements. Those with no donor must have their memory.
  void run();
  bool has_planned() const { return has_planned_; }

 private:
  struct Cached {
    std::shared_ptr<const KernelImpl> kernel;
    std::shared_ptr<bool> is_repeated;
  };
  /// Where the kernel gets an input.
  struct Source {
    enum Kind : std::uint8_t { argument, whole_result, view_of_result } kind;
    std::int32_t result = 0;    ///< counts the operations' results
    std::int32_t position = 0;  ///< of the argument, or of the view's sizes, strides and offset
  };

  /// Valid until Python code runs.
  runtime::Executable& plan();
  Source source_of(const Input& input);
  std::int32_t position_of(const Argument& argument);
  std::int32_t number_of(const Memory* memory) const;
  ir::Graph build_graph() const;

  std::span<Operation* const> operations_;
  std::span<const Store> stores_;
  Few<std::pair<const Memory*, const Tensor*>, 32> results_;  ///< each with its layout
  Few<Source, 64> sources_;                                   ///< of each input in turn
  Few<Argument, 32> arguments_;
  Few<Tensor> donors_;  ///< the last arguments, unless they are among the others
  Few<std::int32_t> donor_positions_;
  Cached cached_;
  bool has_planned_ = false;
};

}  // namespace ridgeline::python::jit
