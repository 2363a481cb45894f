#include "runtime/dispatch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "core/fail.h"
#include "core/per_thread.h"
#include "core/recorder.h"
#include "runtime/executable.h"

namespace ridgeline::runtime {

struct ArgumentKey {
  /// All that the key holds of an argument that is no tensor, a list's items aside. It sets a bit
  /// that no tensor's signature does.
  static std::uint64_t word(const Argument& argument) {
    return argument.form_ | std::uint64_t{1} << 63;
  }
};

namespace {

using core::TensorImpl;

/// Null unless the argument is a defined tensor.
const TensorImpl* tensor_in(const Argument& argument) {
  return argument.kind() == Argument::Kind::tensor ? TensorImpl::of(argument.tensor()) : nullptr;
}

/// Calls `visit(word, items)` for each argument, until it returns false. The word fixes how many
/// items there are.
template <class Visit>
[[gnu::always_inline]] inline bool visit_key(std::span<const Argument> arguments,
                                             const Visit& visit) {
  for (const Argument& argument : arguments) {
    if (const TensorImpl* const tensor = tensor_in(argument)) [[likely]] {
      const Ints dims = std::span(tensor->dims(), std::size_t{2} * tensor->signature.rank);
      if (!visit(std::bit_cast<std::uint64_t>(tensor->signature), dims)) return false;
    } else if (argument.kind() == Argument::Kind::text) {
      if (!visit(ArgumentKey::word(argument), argument.text())) return false;
    } else if (!visit(ArgumentKey::word(argument),
                      argument.kind() == Argument::Kind::ints ? argument.ints() : Ints())) {
      return false;
    }
  }
  return true;
}

[[gnu::always_inline]] inline std::uint64_t hash_of(const KernelImpl& kernel,
                                                    std::span<const Argument> arguments) {
  std::uint64_t hash = kernel.id;
  for (const Argument& argument : arguments) {
    if (const TensorImpl* const tensor = tensor_in(argument)) [[likely]] {
      hash = std::rotl(hash, 7) + tensor->layout_hash;
      continue;
    }
    hash = core::mix(hash, ArgumentKey::word(argument));
    if (argument.kind() != Argument::Kind::ints) continue;
    for (const std::int64_t item : argument.ints()) hash = core::mix(hash, item);
  }
  return hash;
}

struct Plan {
  Plan(const KernelImpl& kernel, std::span<const Argument> arguments)
      : kernel_id(kernel.id),
        argument_count(arguments.size()),
        executable(kernel.graph, make_schedule(kernel, arguments)) {
    visit_key(arguments, [&](std::uint64_t word, const auto& items) {
      key.push_back(static_cast<std::int64_t>(word));
      key.insert(key.end(), items.begin(), items.end());
      return true;
    });
  }

  [[gnu::always_inline]] bool serves(const KernelImpl& kernel,
                                     std::span<const Argument> arguments) {
    const std::int64_t* expected = key.data();
    const auto matches = [&](std::uint64_t word, const auto& items) {
      if (static_cast<std::uint64_t>(*expected++) != word) return false;
      for (const auto item : items) {
        if (*expected++ != item) return false;
      }
      return true;
    };
    return kernel_id == kernel.id && argument_count == arguments.size() &&
           visit_key(arguments, matches) && executable.accepts(kernel.graph, arguments);
  }

  std::uint64_t kernel_id;
  std::size_t argument_count;
  std::vector<std::int64_t> key;
  Executable executable;
};

/// Each thread has its own, so a hit takes no lock. A miss costs microseconds unless it compiles.
class PlanCache {
 public:
  /// A kernel's last plan is tried first. Its address does not depend on the arguments, so the
  /// processor starts on the call while it still compares them.
  [[gnu::always_inline]] Plan* find(const KernelImpl& kernel, std::span<const Argument> arguments) {
    Plan* const last = last_of(kernel.id);
    return last != nullptr && last->serves(kernel, arguments) ? last : search(kernel, arguments);
  }

  /// Drops the oldest plan of its set, or all plans if they have grown too large together.
  void insert(std::uint64_t hash, std::unique_ptr<Plan> plan) {
    if (tensors_ + tensors_of(*plan) > max_tensors) {
      for (Set& set : sets_) std::ranges::for_each(set, [&](Way& way) { drop(way); });
    }
    Set& set = set_of(hash);
    drop(set.back());
    tensors_ += tensors_of(*plan);
    std::shift_right(set.begin(), set.end(), 1);
    set.front() = {hash, std::move(plan)};
  }

 private:
  struct Way {
    std::uint64_t hash = 0;
    std::unique_ptr<Plan> plan;
  };
  using Set = std::array<Way, 8>;
  static constexpr int set_bits = 8;
  /// A plan's size goes with its arguments and outputs, of which `cat` and `unbind` have any
  /// number.
  static constexpr std::size_t max_tensors = 1 << 17;

  static std::size_t tensors_of(const Plan& plan) {
    return plan.argument_count + plan.executable.output_count();
  }

  void drop(Way& way) {
    if (!way.plan) return;
    last_of(way.plan->kernel_id) = nullptr;
    tensors_ -= tensors_of(*way.plan);
    way.plan.reset();
  }

  Set& set_of(std::uint64_t hash) { return sets_[hash >> (64 - set_bits)]; }
  Plan*& last_of(std::uint64_t kernel_id) { return last_[kernel_id >> (64 - set_bits)]; }

  [[gnu::noinline]] Plan* search(const KernelImpl& kernel, std::span<const Argument> arguments) {
    const std::uint64_t hash = hash_of(kernel, arguments);
    for (const Way& way : set_of(hash)) {
      if (way.hash == hash && way.plan && way.plan->serves(kernel, arguments)) {
        return last_of(kernel.id) = way.plan.get();
      }
    }
    return nullptr;
  }

  std::array<Plan*, 1 << set_bits> last_{};
  std::array<Set, 1 << set_bits> sets_;
  std::size_t tensors_ = 0;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local PlanCache* plan_cache = nullptr;

[[gnu::always_inline]] inline Plan* find_plan(const KernelImpl& kernel,
                                              std::span<const Argument> arguments) {
  if (plan_cache == nullptr || core::active_recorder != nullptr) [[unlikely]]
    return nullptr;
  return plan_cache->find(kernel, arguments);
}

/// The plan for a call that missed. `uncached` owns it if the thread's cache is gone.
Executable& make_plan(const KernelImpl& kernel, std::span<const Argument> arguments,
                      std::unique_ptr<Plan>& uncached) {
  if (core::active_recorder != nullptr) {
    core::fail<RuntimeError>("a kernel cannot be called inside fuse; call its function instead");
  }
  uncached = std::make_unique<Plan>(kernel, arguments);
  Executable& executable = uncached->executable;
  if (plan_cache != nullptr || core::create_for_thread(plan_cache) != nullptr) {
    plan_cache->insert(hash_of(kernel, arguments), std::move(uncached));
  }
  return executable;
}

[[gnu::noinline]] Tensor call_single_in_general(const KernelImpl& kernel,
                                                std::span<const Argument> arguments,
                                                Generator* generator, Plan* plan) {
  std::unique_ptr<Plan> uncached;
  Executable& executable =
      plan != nullptr ? plan->executable : make_plan(kernel, arguments, uncached);
  if (executable.output_count() != 1) {
    core::fail<TypeError>("the graph has {} outputs, so call it with run()",
                          executable.output_count());
  }
  Tensor output;
  executable.run(kernel.graph, arguments, generator, &output);
  return output;
}

}  // namespace

Tensor call_single(const KernelImpl& kernel, std::span<const Argument> arguments,
                   Generator* generator) {
  Plan* const plan = find_plan(kernel, arguments);
  if (plan != nullptr && plan->executable.is_direct()) [[likely]] {
    return plan->executable.run_direct(arguments);
  }
  return call_single_in_general(kernel, arguments, generator, plan);
}

std::vector<Tensor> call(const KernelImpl& kernel, std::span<const Argument> arguments,
                         Generator* generator) {
  Plan* const plan = find_plan(kernel, arguments);
  std::unique_ptr<Plan> uncached;
  Executable& executable =
      plan != nullptr ? plan->executable : make_plan(kernel, arguments, uncached);
  std::vector<Tensor> outputs(executable.output_count());
  executable.run(kernel.graph, arguments, generator, outputs.data());
  return outputs;
}

Executable* find_executable(const KernelImpl& kernel, std::span<const Argument> arguments) {
  Plan* const plan = find_plan(kernel, arguments);
  return plan != nullptr ? &plan->executable : nullptr;
}

void prepare(const KernelImpl& kernel, std::span<const Argument> arguments) {
  std::unique_ptr<Plan> uncached;
  if (core::active_recorder == nullptr) make_plan(kernel, arguments, uncached);
}

}  // namespace ridgeline::runtime
