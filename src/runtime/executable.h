// A schedule with its code compiled, ready for any call with the same layouts.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "backend/cpu/band_launch.h"
#include "backend/cuda/launch.h"
#include "core/tensor_impl.h"
#include "runtime/schedule.h"

namespace ridgeline::runtime {

/// Belongs to one thread.
class Executable {
 public:
  /// All that it keeps for the CPU comes from `allocator`.
  Executable(const ir::Graph& graph, const Schedule& schedule, core::ArenaAllocator allocator);
  Executable(const Executable&) = delete;

  /// Whether the call's numbers and aliasing also suit this plan. `run` must follow directly.
  bool accepts(const ir::Graph& graph, std::span<const Argument> arguments) {
    if (!alias_guards_.empty() && !aliases_agree(graph, arguments)) return false;
    return (numbers_suit_ && number_program_.is_current(arguments, numbers_)) ||
           take_numbers(arguments);
  }

  std::size_t output_count() const { return outputs_.size(); }
  const Effects& effects() const { return effects_; }
  /// About how much it holds that did not come from its allocator.
  std::int64_t heap_bytes() const;

  /// Fills `outputs`. A null generator means the default one.
  void run(const ir::Graph& graph, std::span<const Argument> arguments, Generator* generator,
           Tensor* outputs);

  /// Whether the whole call is one call of generated code, and at most one allocation.
  bool is_direct() const { return direct_.has_value(); }

  /// The same as `run`, in a few dozen instructions.
  Tensor run_direct(std::span<const Argument> arguments) const {
    const Direct& direct = *direct_;
    Tensor output = direct.output != nullptr ? direct.output->allocate()
                                             : arguments[direct.write.storage].tensor();
    std::array<std::uintptr_t, Direct::max_reads + 1> addresses;
    addresses[0] = address_of(output) + direct.write.offset;
    for (std::size_t k = 0; k < direct.read_count; ++k) {
      const auto& [position, offset] = direct.reads[k];
      addresses[k + 1] = address_of(arguments[position].tensor()) + offset;
    }
    const auto& [function, strides, rows, columns] = direct.call;
    function(addresses.data(), strides, direct.numbers, rows, columns);
    return output;
  }

 private:
  /// A buffer that the call really touches.
  struct Storage {
    ir::Buffer::Kind kind;
    std::int32_t source;
    Device device;                               ///< where the caller sees it
    std::optional<core::Blueprint> blueprint{};  ///< for results
    bool fetched = false;  ///< an input that code reads from a copy on the running device
  };
  struct Place {
    static constexpr std::int32_t scratch = -1;
    std::int32_t storage;
    std::int64_t offset;
  };
  /// A run-time number that the code sets if a node divides by zero.
  struct Check {
    std::size_t number;
    std::int32_t node;
  };
  /// Several times the size of the other launches, so it is held apart.
  using GpuLaunch = std::unique_ptr<cuda::Launch>;
  /// A group, or a band of them.
  struct Step {
    explicit Step(core::ArenaAllocator allocator);

    std::variant<Transfer, cpu::Launch, cpu::BandLaunch, GpuLaunch> launch;
    std::pmr::vector<Place> operands;
    std::pmr::vector<Check> checks;
    std::pmr::vector<passes::Group::NumberUse> number_uses;
    std::pmr::vector<std::uint64_t> number_bits;
    std::pmr::vector<std::int32_t> allocate_before;
    std::pmr::vector<std::int32_t> free_after;
  };
  struct Output {
    std::int32_t storage;
    std::optional<core::Blueprint> view;  ///< absent if it is the storage's own tensor
  };
  struct Direct {
    static constexpr std::size_t max_reads = 15;
    cpu::Launch::SingleCall call;
    const core::Blueprint* output;  ///< null if the call writes and returns an argument
    std::uint64_t* numbers;
    Place write;
    std::size_t read_count = 0;
    std::array<Place, max_reads> reads{};  ///< `storage` is the argument's position
  };

  static std::uintptr_t address_of(const Tensor& tensor) {
    return reinterpret_cast<std::uintptr_t>(core::TensorImpl::of(tensor)->data);
  }

  class Run;

  Step plan_group(const ir::Graph& graph, const Schedule& schedule, std::size_t index) const;
  Step plan_band(const Schedule& schedule, const cpu::Band& band) const;
  bool aliases_agree(const ir::Graph& graph, std::span<const Argument> arguments) const;
  bool take_numbers(std::span<const Argument> arguments);
  void convert_numbers(Step& step) const;
  void add_numbers(Step& step, std::span<const passes::Group> groups, const ir::Trace& trace) const;
  void plan_lifetimes();
  std::optional<Direct> find_direct();

  bool numbers_suit_ = true;  ///< the last ones taken
  std::optional<Direct> direct_;
  Device device_;
  ir::NumberProgram number_program_;
  ir::NumberSlots numbers_;
  std::uint64_t generator_draws_;
  std::pmr::vector<passes::AliasGuard> alias_guards_;  ///< between storages
  std::pmr::vector<Storage> storages_;
  std::pmr::vector<Step> steps_;
  std::pmr::vector<Output> outputs_;
  Effects effects_;
};

}  // namespace ridgeline::runtime
