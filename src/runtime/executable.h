// A schedule with its code compiled, ready for any call with the same layouts.
#pragma once

#include <array>

#include "core/tensor_impl.h"
#include "runtime/schedule.h"

namespace ridgeline::runtime {

/// A dense tensor that a call makes on a GPU and returns, or returns views of.
struct NewResult {
  core::Layout layout;
  DType dtype;
};

/// What a caller may have to act on around a call.
struct Effects {
  std::pmr::vector<std::size_t> written_arguments;
  std::pmr::vector<NewResult> new_results;
  /// The call takes some microseconds or more, which pays for giving up a lock such as Python's.
  bool is_long = false;
  /// The most memory that it needs at one time for intermediate values.
  std::int64_t scratch_bytes = 0;
};

/// What a front end may add to a call on a GPU.
struct GpuCall {
  /// None, or its own tensor for each of `Effects::new_results`.
  std::span<const Tensor> results{};
  /// The position of an argument that it drew for this call.
  std::optional<std::size_t> drawn_seed{};
  /// A bad index fails an assertion on the GPU, as in PyTorch, whose own waits then raise it.
  bool asserts = false;
};

/// Gives memory for an intermediate value, in place of our own allocator.
using ScratchAllocator = Tensor (*)(const core::Blueprint&);

/// Belongs to one thread.
class Executable {
 public:
  /// All that it keeps comes from `allocator`, but for `heap_bytes()`.
  Executable(const ir::Graph& graph, const Schedule& schedule, core::ArenaAllocator allocator);
  Executable(const Executable&) = delete;

  /// Takes the call's numbers, and says whether they and its aliasing pass this plan's guards. If
  /// so, `run` must follow directly.
  bool try_bind(const ir::Graph& graph, std::span<const Argument> arguments) {
    const bool has_numbers = numbers_suit_ && number_program_.is_current(arguments, numbers_);
    return (has_numbers || take_numbers(arguments)) &&
           (spans_.empty() || aliases_agree(graph, arguments));
  }

  Device device() const { return device_; }
  std::size_t output_count() const { return outputs_.size(); }
  const Effects& effects() const { return effects_; }
  std::int64_t heap_bytes() const;

  /// Fills `outputs`. One that is defined already is the memory for that result, which must be a
  /// whole new tensor of its layout. A null generator means the default one.
  void run(const ir::Graph& graph, std::span<const Argument> arguments, Generator* generator,
           Tensor* outputs, const GpuCall& on_gpu = {}, ScratchAllocator allocator = nullptr);

  /// Whether the whole call is one call of generated code, and at most one allocation.
  bool is_direct() const { return direct_.has_value(); }

  /// The same as `run`, in a few dozen instructions.
  Tensor run_direct(std::span<const Argument> arguments) const {
    const Direct& direct = *direct_;
    Tensor output = direct.output != nullptr ? direct.output->allocate()
                                             : arguments[direct.write.position].tensor();
    std::array<std::uintptr_t, Direct::max_reads + 1> addresses;
    addresses[0] = address_of(output) + direct.write.offset;
    for (std::size_t k = 0; k < direct.read_count; ++k) {
      const auto& [position, offset] = direct.reads[k];
      addresses[k + 1] = address_of(arguments[position].tensor()) + offset;
    }
    const auto& [function, strides, rows, columns] = direct.call;
    function(addresses.data(), strides, direct.words, rows, columns);
    return output;
  }

 private:
  /// A buffer that the call really touches. An Executable's buffer numbers are positions among
  /// these.
  struct Storage {
    ir::Origin origin;
    Device device;                               ///< where the caller sees it
    std::optional<core::Blueprint> blueprint{};  ///< if the call allocates it
    bool fetched = false;  ///< an input that code reads from a copy on the running device
    std::optional<std::int32_t> shift_slot{};  ///< of `ir::Shift::bytes`
  };
  struct Operand {
    std::variant<ir::Strided, ir::Counted> source;
    std::int64_t offset;
  };
  /// A launch, and what the call does around it.
  struct Action {
    explicit Action(core::ArenaAllocator arena)
        : operands(arena),
          words(arena),
          word_bits(arena),
          checks(arena),
          allocate_before(arena),
          free_after(arena) {}

    backend::Launch::Pointer launch;
    std::pmr::vector<Operand> operands;
    std::pmr::vector<ir::Word> words;
    std::pmr::vector<std::uint64_t> word_bits;
    std::pmr::vector<std::size_t> checks;  ///< the positions in `words` that hold an ir::Check
    std::pmr::vector<std::int32_t> allocate_before;
    std::pmr::vector<std::int32_t> free_after;
  };
  struct Output {
    std::int32_t storage;
    std::optional<core::Blueprint> view;  ///< absent if it is the storage's own tensor
  };
  struct Direct {
    static constexpr std::size_t max_reads = 15;
    struct InArgument {
      std::size_t position;
      std::int64_t offset;
    };
    backend::DirectCall call;
    const core::Blueprint* output;  ///< null if the call writes and returns an argument
    std::uint64_t* words;
    InArgument write{};
    std::size_t read_count = 0;
    std::array<InArgument, max_reads> reads{};
  };
  class Run;

  static std::uintptr_t address_of(const Tensor& tensor) {
    return reinterpret_cast<std::uintptr_t>(detail::TensorImpl::of(tensor)->data);
  }

  /// The bytes from the first element of the storage's tensor to the storage's own, in this call.
  std::int64_t shift_of(std::int32_t storage) const {
    const std::optional<std::int32_t> slot = storages_[storage].shift_slot;
    return slot ? numbers_[*slot].to_int() : 0;
  }

  bool aliases_agree(const ir::Graph& graph, std::span<const Argument> arguments);
  bool take_numbers(std::span<const Argument> arguments);
  void convert_numbers();
  void add_new_result(std::int32_t storage, const ir::Buffer& buffer);
  void plan_lifetimes(const Schedule& schedule);
  std::optional<Direct> find_direct();

  bool numbers_suit_ = true;  ///< whether the last call's numbers passed the guards
  bool has_shifts_ = false;
  std::optional<Direct> direct_;
  Device device_;
  ir::NumberProgram number_program_;
  ir::NumberSlots numbers_;
  std::uint64_t generator_draws_;
  std::pmr::vector<passes::Span> spans_;
  std::pmr::vector<passes::Alias> aliases_;
  std::pmr::vector<std::int32_t> overlapping_;  ///< storages that may be reached through another
  std::pmr::vector<std::int32_t> new_results_;  ///< the storage of each of `Effects::new_results`
  std::pmr::vector<Storage> storages_;
  std::pmr::vector<Action> actions_;
  std::pmr::vector<Output> outputs_;
  Effects effects_;
};

}  // namespace ridgeline::runtime
