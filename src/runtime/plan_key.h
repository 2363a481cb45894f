// What a plan is keyed by: the kernel, and each argument's kind and exact layout.
#pragma once

#include <bit>
#include <span>

#include "core/tensor_impl.h"
#include "runtime/kernel_impl.h"

struct ridgeline::detail::ArgumentKey {
  /// All that the key holds of an argument that is no tensor, a list's items aside. It sets a bit
  /// that no tensor's signature does.
  static std::uint64_t word(const Argument& argument) {
    return argument.form_ | std::uint64_t{1} << 63;
  }
};

namespace ridgeline::runtime {

/// Null unless the argument is a defined tensor.
inline const detail::TensorImpl* tensor_in(const Argument& argument) {
  return argument.kind() == Argument::Kind::tensor ? detail::TensorImpl::of(argument.tensor())
                                                   : nullptr;
}

/// Calls `visit(word, items)` for each argument, until it returns false. The word fixes how many
/// items there are.
template <class Visit>
[[gnu::always_inline]] inline bool visit_key(std::span<const Argument> arguments,
                                             const Visit& visit) {
  for (const Argument& argument : arguments) {
    if (const detail::TensorImpl* const tensor = tensor_in(argument)) [[likely]] {
      const Ints dims = std::span(tensor->dims(), std::size_t{2} * tensor->signature.rank);
      if (!visit(std::bit_cast<std::uint64_t>(tensor->signature), dims)) return false;
    } else if (argument.kind() == Argument::Kind::text) {
      if (!visit(detail::ArgumentKey::word(argument), argument.text())) return false;
    } else if (!visit(detail::ArgumentKey::word(argument),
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
    if (const detail::TensorImpl* const tensor = tensor_in(argument)) [[likely]] {
      hash = std::rotl(hash, 7) + tensor->layout_hash;
      continue;
    }
    hash = core::mix(hash, detail::ArgumentKey::word(argument));
    if (argument.kind() != Argument::Kind::ints) continue;
    for (const std::int64_t item : argument.ints()) hash = core::mix(hash, item);
  }
  return hash;
}

/// Tells apart calls with one `hash` whose ints differ, as a loop's shifts or widths do.
inline std::uint64_t hash_with_ints(std::uint64_t hash, std::span<const Argument> arguments) {
  for (const Argument& argument : arguments) {
    if (argument.kind() == Argument::Kind::number && !argument.number().is_floating_point())
      hash = core::mix(hash, argument.number().to_int());
  }
  return hash;
}

}  // namespace ridgeline::runtime
