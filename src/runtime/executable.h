// A schedule with its code compiled, ready for any call with the same layouts.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/tensor_impl.h"
#include "cpu/launch.h"
#include "runtime/schedule.h"

namespace ridgeline::runtime {

/// Belongs to one thread.
class Executable {
 public:
  explicit Executable(Schedule schedule);
  Executable(const Executable&) = delete;

  /// Whether the call's numbers and aliasing also suit this plan. `run` must follow directly.
  bool accepts(const graph::Graph& graph, std::span<const Argument> arguments) {
    return !has_guards_ || check_guards(graph, arguments);
  }

  std::size_t output_count() const { return outputs_.size(); }

  /// Fills `outputs`. A null generator means the default one.
  void run(const graph::Graph& graph, std::span<const Argument> arguments, Generator* generator,
           Tensor* outputs);

  /// Whether the whole call is one allocation and one call of generated code.
  bool is_direct() const { return direct_.has_value(); }

  /// The same as `run`, in a few dozen instructions.
  Tensor run_direct(std::span<const Argument> arguments) const {
    const Direct& direct = *direct_;
    Tensor output = direct.output->allocate();
    std::array<std::uintptr_t, Direct::max_reads + 1> addresses;
    addresses[0] = address_of(output);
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
    graph::Buffer::Kind kind;
    std::int32_t source;
    std::optional<core::Blueprint> blueprint;  ///< for results
  };
  struct Place {
    std::int32_t storage;
    std::int64_t offset;
  };
  struct Step {
    cpu::Launch launch;
    std::vector<Place> operands{};
    std::vector<plan::Group::NumberUse> number_uses{};
    std::vector<std::uint64_t> number_bits{};
    std::vector<std::int32_t> allocate_before{};
    std::vector<std::int32_t> free_after{};
  };
  struct Output {
    std::int32_t storage;
    std::optional<core::Blueprint> view;  ///< absent if it is the storage's own tensor
  };
  struct Direct {
    static constexpr std::size_t max_reads = 15;
    cpu::Launch::SingleCall call;
    const core::Blueprint* output;
    const std::uint64_t* numbers;
    std::size_t read_count = 0;
    std::array<Place, max_reads> reads{};  ///< `storage` is the argument's position
  };

  static std::uintptr_t address_of(const Tensor& tensor) {
    return reinterpret_cast<std::uintptr_t>(core::TensorImpl::of(tensor)->data);
  }

  bool check_guards(const graph::Graph& graph, std::span<const Argument> arguments);
  void convert_numbers(Step& step) const;
  void plan_lifetimes();
  std::optional<Direct> find_direct() const;

  bool has_guards_ = false;
  std::optional<Direct> direct_;
  graph::NumberProgram number_program_;
  graph::NumberSlots numbers_;
  std::uint64_t generator_draws_;
  std::vector<plan::AliasGuard> alias_guards_;  ///< between storages
  std::vector<Storage> storages_;
  std::vector<Step> steps_;
  std::vector<Output> outputs_;
};

}  // namespace ridgeline::runtime
