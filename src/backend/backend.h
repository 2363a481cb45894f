// What the runtime needs of a device: to plan, describe, compile and launch a fused program.
//
//   Backend::plan  ->  LaunchPlan  -- compile -->  Launch  -- run
//                          `-- describe
#pragma once

#include <memory>
#include <string>

#include "backend/explanation.h"
#include "backend/hardware.h"
#include "core/arena.h"
#include "passes/fusion.h"

namespace ridgeline::backend {

/// What changes from one call of a launch to the next.
struct LaunchArguments {
  /// For each of the plan's operands, with its offset included. A counted operand has its count.
  const std::uintptr_t* addresses;
  /// The words of the plan's statements, one after another. A launch reports a failed check by
  /// setting its word, or, if it runs asynchronously, at the device's next wait.
  std::uint64_t* words;
  /// The tensor behind each operand that reaches memory, and then any that overlap those.
  std::span<const Tensor* const> tensors;
  /// The slots of the numbers that are seeds drawn for this call, and that a replay must not
  /// repeat.
  std::span<const std::int32_t> fresh_seeds{};
  /// A bad index fails an assertion on the GPU, since the caller will never wait through us.
  bool asserts = false;
};

/// A launch that is only one call of a function on this thread. The runtime makes that call itself,
/// so a warm call has no virtual dispatch.
struct DirectCall {
  /// `strides` has a row stride and a column stride for each operand, in the units of its offset.
  /// If any operand is indexed, the size and the stride of each one's indexed dimension follow.
  using Function = void (*)(const std::uintptr_t* addresses, const std::int64_t* strides,
                            std::uint64_t* words, std::int64_t rows, std::int64_t columns);
  Function function;
  const std::int64_t* strides;  ///< valid while the Launch lives
  std::int64_t rows;
  std::int64_t columns;
};

/// Compiled code, and all that running it needs. It belongs to one thread.
class Launch {
 public:
  /// Only runs the destructor, since an arena owns the memory.
  struct Destroy {
    void operator()(Launch* launch) const { std::destroy_at(launch); }
  };
  using Pointer = std::unique_ptr<Launch, Destroy>;

  virtual ~Launch() = default;
  virtual void run(const LaunchArguments& arguments) = 0;
  virtual std::optional<DirectCall> direct_call() const { return {}; }
  /// About how much memory it holds outside its arena.
  virtual std::int64_t heap_bytes() const { return 0; }
};

/// How one or more neighbouring statements will run. It points into the program.
class LaunchPlan {
 public:
  virtual ~LaunchPlan() = default;
  virtual void describe(Explanation& out) const = 0;
  /// The only way to machine code. `graph` gives the errors of checks their labels.
  virtual Launch::Pointer compile(const ir::Graph& graph, core::ArenaAllocator arena) const = 0;

  std::span<const ir::Statement> statements;
  ir::Accesses operands;             ///< whose addresses `Launch::run` takes
  std::string_view why_it_ends;      ///< before the next statement
  bool reads_other_devices = false;  ///< otherwise the runtime first copies such inputs over
};

struct PlanOptions {
  passes::Fusion fusion = passes::Fusion::across_operators;
  std::optional<Hardware> hardware{};  ///< in place of the host's
};

class Backend {
 public:
  virtual ~Backend() = default;
  /// What the code will run on, for people to read.
  virtual std::string describe(Device device) const = 0;
  /// Covers the statements in order, after moving any that are independent. It compiles nothing.
  virtual std::vector<std::unique_ptr<LaunchPlan>> plan(ir::Program& program, Device device,
                                                        const PlanOptions& options) const = 0;
};

/// Defined in backend/registry, the only folder that knows them all.
const Backend& for_device(Device device);

}  // namespace ridgeline::backend
